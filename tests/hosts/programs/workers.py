"""Input for the interpreter: the parts of its library that lean hardest on the process."""
import ctypes
import mmap
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

with ThreadPoolExecutor(4) as pool:
    print(sum(pool.map(lambda n: len(str(list(range(n)))), range(300))))

shared = mmap.mmap(-1, 4096)
if os.fork() == 0:
    shared.write(b"from the child")
    raise SystemExit
os.wait()
print(shared[:14])

signal.signal(signal.SIGUSR1, lambda *_: print(subprocess.check_output(["echo", "from a handler"])))
signal.raise_signal(signal.SIGUSR1)

numbers = (ctypes.c_int * 5)(3, 1, 4, 1, 5)
pointer = ctypes.POINTER(ctypes.c_int)
ctypes.CDLL(None).qsort(numbers, 5, 4, ctypes.CFUNCTYPE(ctypes.c_int, pointer, pointer)(lambda a, b: a[0] - b[0]))
print(list(numbers))
