#include "stack/names.h"

#include "os/hash.h"
#include "os/lock.h"

struct name {
    UT_hash_handle hh;
    uint16_t id;
    char text[];
};

enum { OTHER = 1 };

static struct name *by_text;
static const char *texts[NAMES_MAX + OTHER + 1];
static bool discarding[COUNT_OF(texts)];
static size_t next_id = OTHER + 1;

static uint16_t intern(const char *text)
{
    size_t length = strnlen(text, NAME_LENGTH_MAX);
    for (int back = 0; back < 3 && length && (text[length] & 0xc0) == 0x80; back++)
        length--; /* not through a UTF-8 character */
    struct name *name;
    HASH_FIND(hh, by_text, text, length, name);
    if (name)
        return name->id;
    name = next_id < COUNT_OF(texts) ? meta_alloc(sizeof *name + length + 1) : NULL;
    if (!name)
        return OTHER;
    name->id = (uint16_t)next_id++;
    STORE_RELEASE(texts[name->id], (const char *)memcpy(name->text, text, length));
    HASH_ADD_KEYPTR(hh, by_text, name->text, length, name);
    return name->id;
}

uint16_t name_intern(const char *text)
{
    /* Most names are literals, so their address finds them without the lock. */
    static uint16_t recent[256];
    text = text ? text : "(unnamed)";
    uint16_t *memo = &recent[scramble((uintptr_t)text) % COUNT_OF(recent)], id = LOAD_ACQUIRE(*memo);
    if (id > OTHER && strcmp(texts[id], text) == 0)
        return id;
    lock_take(LOCK_TABLES);
    id = intern(text);
    lock_drop(LOCK_TABLES);
    STORE_RELEASE(*memo, id);
    return id;
}

const char *name_text(uint16_t name)
{
    return name == OTHER ? "(too many names)" : LOAD_ACQUIRE(texts[name]);
}

void name_note_discarding(uint16_t name)
{
    if (!LOAD(discarding[name]))
        STORE(discarding[name], true);
}

bool name_is_discarding(uint16_t name)
{
    return LOAD(discarding[name]);
}
