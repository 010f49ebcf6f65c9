#include "stack/site.h"

#include "os/meta.h"

enum { SITES_MIN = 32, SITES_MAX = 8192, POOL_GROUPS_PER_SITE = 4, RIVALRIES_PER_SITE = 16 };

static_assert(sizeof(struct site) == CACHE_LINE && SITES_MAX * POOL_GROUPS_PER_SITE <= UINT16_MAX, "a site fits");

static struct site no_site;
static __thread struct site_table *home_table;

__thread struct site_table site_table = {.sites = &no_site};

void sites_attach(struct site_table *home)
{
    if (home->sites)
        site_table = *home;
    home_table = home;
}

void sites_detach(void)
{
    site_table = (struct site_table){.sites = &no_site};
    home_table = NULL;
}

static size_t sites_in(const struct site_table *table)
{
    return table->mask ? table->mask / sizeof(struct site) + 1 : 0;
}

static size_t pool_size(const struct site_table *table)
{
    return sites_in(table) * POOL_GROUPS_PER_SITE;
}

void sites_free(const struct site_table *table)
{
    if (!table->mask)
        return;
    meta_free(table->sites, sites_in(table) * sizeof *table->sites);
    meta_free(table->pool, pool_size(table) * sizeof *table->pool);
}

/* Starts again with an empty table, longer if it may be. */
static COLD void renew_table(void)
{
    size_t count = sites_in(&site_table), grown = count ? min_size(4 * count, SITES_MAX) : SITES_MIN;
    struct site *sites = meta_alloc(grown * sizeof *sites);
    if (!sites)
        return;
    sites_free(&site_table);
    *home_table = site_table = (struct site_table){.sites = sites, .mask = (grown - 1) * sizeof *sites};
}

/* Deals the reads out to the site, and to a group for each kind of word. False when there are too many groups. */
static bool lay_out(struct site_draft *draft, const struct walk *walk, size_t safe_words)
{
    struct site *site = &draft->site;
    uint16_t *next[2] = {site->reads}, *end[2] = {site->reads + SITE_READS};
    for (size_t i = 0; i < walk->read_count; i++) {
        uint16_t distance = walk->reads[i] % READ_IS_STACK_ADDRESS;
        bool stack_address = walk->reads[i] / READ_IS_STACK_ADDRESS, gated = distance >= safe_words;
        if (gated) {
            safe_words += align_up(distance + 1 - safe_words, PAGE / sizeof(uintptr_t));
            end[0] = next[0];
            end[1] = next[1];
        }
        if (next[stack_address] == end[stack_address]) {
            if (site->tail_groups == TAIL_GROUPS_MAX)
                return false;
            struct read_group *group = &draft->tail[site->tail_groups++];
            *group = (struct read_group){.stack_addresses = stack_address, .gated = gated};
            for (size_t at = 0; at < READ_GROUP; at++)
                group->reads[at] = distance;
            next[stack_address] = group->reads;
            end[stack_address] = group->reads + READ_GROUP;
        }
        *next[stack_address]++ = distance;
    }
    return true;
}

bool site_describe(struct site_draft *draft, const struct walk *walk, const uintptr_t *slot, enum capture_kind kind)
{
    if (!walk->repeatable || !home_table)
        return false;
    struct site *site = &draft->site;
    uintptr_t place = site_place(slot);
    bool foreign = place != (uintptr_t)slot;
    /* Gates depend on `place`. */
    uint64_t shape = scramble((foreign ? 4 * place : 0) + 2 * (uint64_t)kind + walk->used_caller_fp), all_reads = 0;
    for (size_t at = 0; at < walk->read_count; at += sizeof shape / sizeof *walk->reads) {
        uint64_t four;
        memcpy(&four, &walk->reads[at], sizeof four);
        shape = scramble(shape + four);
        all_reads |= four;
    }
    *site = (struct site){.seed = shape, .uses_fp = walk->used_caller_fp};
    bool has_tail = walk->used_caller_fp || foreign;
    if (likely(!foreign && walk->read_count <= SITE_READS &&
               !(all_reads & READ_IS_STACK_ADDRESS * (UINT64_MAX / UINT16_MAX)))) {
        memcpy(site->reads, walk->reads, sizeof site->reads);
        site->uses_all = walk->read_count > FIRST_READS;
    } else {
        if (!lay_out(draft, walk, foreign ? (PAGE - place % PAGE) / sizeof *slot : SIZE_MAX))
            return false;
        site->uses_all = site->reads[FIRST_READS];
        has_tail |= site->tail_groups != 0;
    }
    has_tail |= kind == CAPTURE_FREE && site->uses_all;
    site->key = place + kind + (has_tail ? SITE_HAS_TAIL : 0);
    return true;
}

static bool pool_tail(struct site_draft *draft)
{
    size_t count = draft->site.tail_groups;
    if (site_table.pool_used + count > pool_size(&site_table))
        renew_table();
    if (!site_table.pool)
        site_table.pool = meta_alloc(pool_size(&site_table) * sizeof *site_table.pool);
    if (!site_table.pool || site_table.pool_used + count > pool_size(&site_table))
        return false;
    draft->site.tail = (uint16_t)site_table.pool_used;
    memcpy(site_table.pool + site_table.pool_used, draft->tail, count * sizeof *draft->tail);
    site_table.pool_used += count;
    *home_table = site_table;
    return true;
}

static void swap(struct site *home, struct site *site)
{
    struct site displaced = *home;
    *home = *site;
    *site = displaced;
}

uint32_t site_promote(struct site *home, struct site *site)
{
    uint32_t origin = site->last_origin;
    bool rival = home->key != site->key;
    swap(home, site);
    /* Two busy sites that share a home would trade places for ever. */
    size_t count = sites_in(&site_table);
    if (rival && count < SITES_MAX && ++site_table.rivalries > RIVALRIES_PER_SITE * count)
        renew_table();
    return origin;
}

void site_remember(struct site_draft *draft, uintptr_t address)
{
    const struct site *site = &draft->site;
    uintptr_t place = align_down(site->key, sizeof address);
    struct site *home = site_home(address, place);
    for (size_t way = 0; site_table.mask && way < SITE_WAYS; way++) {
        struct site *other = site_way(home, way);
        if (other->key == site->key && other->seed == site->seed) {
            other->last_hash = site->last_hash;
            other->last_origin = site->last_origin;
            swap(home, other);
            return;
        }
    }
    if (++site_table.additions > sites_in(&site_table) / 2 && sites_in(&site_table) < SITES_MAX)
        renew_table();
    if (!site_table.mask || (site->tail_groups && !pool_tail(draft)))
        return;
    home = site_home(address, place);
    size_t way = 0;
    while (way < SITE_WAYS && site_way(home, way)->key)
        way++;
    *site_way(home, way < SITE_WAYS ? way : 1 + site_table.additions % (SITE_WAYS - 1)) = *home;
    *home = *site;
}
