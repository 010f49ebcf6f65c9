#include "phase/ownership.h"

#include "phase/placement.h"
#include "phase/thread.h"

enum { NUMBERS = UINT16_MAX + 1, SWEEP_MIN = 64 };

/* Under LOCK_TABLES. */
static struct heap *idle_heaps;
static struct phase_heap **by_number;
static size_t numbers_used;

static struct phase_heap *take_idle_heap(void)
{
    lock_take(LOCK_TABLES);
    struct phase_heap *blocks = (struct phase_heap *)idle_heaps;
    if (blocks) {
        idle_heaps = blocks->heap.next;
    } else if ((blocks = meta_alloc(sizeof *blocks))) {
        heap_init(&blocks->heap);
        if (!by_number)
            by_number = meta_alloc(NUMBERS * sizeof(void *));
        if (by_number && numbers_used + 1 < NUMBERS) {
            blocks->number = (uint16_t)++numbers_used;
            by_number[blocks->number] = blocks;
        }
    }
    lock_drop(LOCK_TABLES);
    return blocks;
}

static void assign(struct phase_heap *blocks, struct phase_heap *host, struct phase *phase, struct heap *holder)
{
    STORE(blocks->heap.phase, phase);
    STORE(blocks->heap.name, phase->name);
    STORE(blocks->heap.holder, holder);
    STORE(blocks->host, host);
    STORE(blocks->metered, phase->meter.on);
}

struct phase_heap *phase_heap_of(struct phase *phase, struct thread *thread)
{
    if (!phase->blocks) {
        phase->blocks = thread && thread->spare_count ? thread->spare_heaps[--thread->spare_count] : take_idle_heap();
        if (phase->blocks)
            assign(phase->blocks, phase->blocks, phase, phase->holder ? phase->holder->heap : NULL);
    }
    return phase->blocks;
}

struct phase_heap *phase_heap_guest(struct phase_heap *host)
{
    struct phase_heap *guest = host->guest ? host->guest : take_idle_heap();
    if (guest && !host->guest) {
        assign(guest, host, host->heap.phase, NULL);
        STORE_RELEASE(host->guest, guest);
    }
    return guest;
}

void phase_heap_retire(struct phase_heap *blocks)
{
    heap_retire(&blocks->heap);
    vector_free(&blocks->apart);
    lock_take(LOCK_TABLES);
    blocks->heap.next = idle_heaps;
    idle_heaps = &blocks->heap;
    lock_drop(LOCK_TABLES);
}

void phase_heap_release(struct phase_heap *blocks, struct thread *thread)
{
    if (thread && thread->spare_count < SPARE_HEAPS && !blocks->heap.reserve && blocks->apart.bytes <= 16 * KIB)
        thread->spare_heaps[thread->spare_count++] = blocks;
    else
        phase_heap_retire(blocks);
}

struct phase_heap *owner_of(struct block block)
{
    /* A pinned block's slack always fits in its state, which leaves the wide slack free for its phase's number. */
    if (!slot_is_plain(LOAD_ACQUIRE(*block.state)))
        return by_number[LOAD(*tag_wide(block.state))];
    const struct heap *heap = LOAD_ACQUIRE(block.span->heap);
    return heap && LOAD(heap->phase) ? LOAD(((const struct phase_heap *)heap)->host) : NULL;
}

struct phase_heap *owner_lock(struct block block)
{
    for (struct phase_heap *owner; (owner = owner_of(block));) {
        lock_take(ownership_lock(owner));
        if (owner_of(block) == owner)
            return owner;
        lock_drop(ownership_lock(owner));
    }
    return NULL;
}

void apart_sweep(struct phase_heap *blocks, struct heap *self)
{
    char **listed = blocks->apart.items;
    size_t kept = 0;
    for (size_t i = 0; i < blocks->apart.count; i++) {
        struct block block = block_of_slot(listed[i]);
        if (LOAD_ACQUIRE(*block.state) == SLOT_UNPINNED) {
            placement_note_death(LOAD(*tag_origin(block.state)));
            heap_free(self, block);
        } else {
            listed[kept++] = listed[i];
        }
    }
    blocks->apart.count = blocks->apart_after_sweep = kept;
}

void *apart_allocate(struct phase_heap *blocks, struct heap *home, size_t size, uint32_t origin)
{
    struct block block;
    if (blocks->apart.count >= 2 * blocks->apart_after_sweep + SWEEP_MIN)
        apart_sweep(blocks, home);
    char **entry = blocks->number ? vector_push(&blocks->apart, sizeof *entry) : NULL;
    if (!entry)
        return NULL;
    if (!heap_take(home, small_class_of(size), &block)) {
        blocks->apart.count--;
        return NULL;
    }
    *entry = block_start(block);
    STORE(*tag_wide(block.state), blocks->number);
    return tag_slot(block_start(block), block.state, block.span->slot_size - size, origin, SLOT_PINNED);
}

bool apart_free(struct block block)
{
    uint8_t state = LOAD(*block.state);
    /* Release pairs with apart_sweep, which may then reuse the slot. */
    return (state & SLOT_KIND) == SLOT_PINNED && COMPARE_EXCHANGE(*block.state, &state, SLOT_UNPINNED);
}

bool apart_pass(struct block block, uint32_t origin, struct phase_heap *heir)
{
    /* With no room in the heir's list, the block is safe outside every phase. */
    if (!heir || !heir->number || !vector_append(&heir->apart, &(char *){block_start(block)}, sizeof(char *)))
        return block_retag(block, origin, SLOT_TRACED);
    STORE(*tag_wide(block.state), heir->number);
    STORE_RELEASE(*tag_origin(block.state), origin); /* as in block_retag */
    return true;
}
