// Input for Go: C blocks that goroutines pass around, and one leak of 4321 bytes.
package main

/*
#include <stdlib.h>
#include <string.h>
static void lose(void) { char *volatile block = malloc(4321); block[0] = 1; block = NULL; }
static void scrub(void) { volatile char pad[8192]; for (int i = 0; i < 8192; i++) pad[i] = 0; }
static void lose_unseen(void) { lose(); scrub(); }
*/
import "C"

import (
	"fmt"
	"sync"
	"unsafe"
)

var kept *C.char

func main() {
	texts := make(chan *C.char, 100)
	var senders sync.WaitGroup
	for seed := 1; seed <= 16; seed++ {
		senders.Add(1)
		go func(seed int) {
			defer senders.Done()
			for i := 0; i < 20000; i++ {
				texts <- C.CString(fmt.Sprint("row-", i*seed%977))
			}
		}(seed)
	}
	go func() { senders.Wait(); close(texts) }()
	total := 0
	for text := range texts {
		total += int(C.strlen(text))
		C.free(unsafe.Pointer(text))
	}
	kept = C.CString("held only by Go")
	C.lose_unseen()
	fmt.Println(total)
	C.exit(0) // Go's own exit is a bare system call, which no library sees
}
