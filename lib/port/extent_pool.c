/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/extent_pool.h"

#include "port/mempool.h"

#define BLOCK_ORDER (EXTENT_ORDERS - 1)
#define RESERVE_FRACTION 8
#define MAX_CACHED 256
/* Each split adds a header, which lowers `available` by less than EXTENT_SLOT_SIZE. */
#define MAX_SPLIT_LOSS (EXTENT_ORDERS * EXTENT_SLOT_SIZE)

static void add_free(struct extent_pool *pool, struct tx_buf *extent, uint32_t order)
{
    extent->refcnt = 0;
    extent->order = (uint8_t)order;
    LIST_INSERT_HEAD(&pool->free[order], extent, free_link);
    pool->orders_free |= 1U << order;
    pool->available += pool->extent_sizes[order];
}

static void remove_free(struct extent_pool *pool, struct tx_buf *extent)
{
    const uint32_t order = extent->order;

    LIST_REMOVE(extent, free_link);
    if (LIST_EMPTY(&pool->free[order]))
        pool->orders_free &= ~(1U << order);
    pool->available -= pool->extent_sizes[order];
}

/* Writes the struct of an extent whose bytes start at `bytes`, and makes it free. */
static void add_new(struct extent_pool *pool, uint8_t *bytes, rte_iova_t iova, uint32_t slot,
                    uint32_t order)
{
    struct tx_buf *extent = tx_buf_before(bytes);

    *extent = (struct tx_buf){
        .bytes = bytes, .iova = iova, .pool = pool, .kind = TX_BUF_EXTENT, .slot = (uint8_t)slot};
    add_free(pool, extent, order);
}

static void add_block(struct rte_mempool *mempool __rte_unused, void *pool, void *block,
                      unsigned index __rte_unused)
{
    add_new(pool, (uint8_t *)block + TX_BUF_OVERHEAD,
            rte_mempool_virt2iova(block) + TX_BUF_OVERHEAD, 0, BLOCK_ORDER);
}

/*
 * An extent ends on a cache line, for streaming stores. It holds at most half of the next size, so
 * merging two buddies never lowers `available`.
 */
static void choose_sizes(struct extent_pool *pool, uint32_t max_segment)
{
    for (uint32_t order = EXTENT_ORDERS, limit = max_segment; order-- > 0;) {
        const uint32_t room = (EXTENT_SLOT_SIZE << order) - TX_BUF_OVERHEAD;

        pool->extent_sizes[order] = RTE_ALIGN_FLOOR(RTE_MIN(room, limit), RTE_CACHE_LINE_SIZE);
        limit = pool->extent_sizes[order] / 2;
    }
}

int extent_pool_init(struct extent_pool *pool, uint64_t size, uint32_t max_segment, int socket)
{
    *pool = (struct extent_pool){0};
    choose_sizes(pool, max_segment);

    const uint64_t block = extent_pool_block(pool);
    uint64_t blocks = (size - 1) / block + 1;

    /* A pool that is too small to set a block aside gets one more for its reserve. */
    blocks += blocks < RESERVE_FRACTION;
    pool->size = blocks * block;
    pool->reserve = RTE_MAX(blocks / RESERVE_FRACTION, UINT64_C(1)) * block;
    return mempool_create_plain((uint32_t)blocks, EXTENT_BLOCK_SIZE, socket, add_block, pool,
                                &pool->mempool);
}

void extent_pool_fini(struct extent_pool *pool)
{
    rte_mempool_free(pool->mempool);
    *pool = (struct extent_pool){0};
}

static __rte_noinline struct tx_buf *take_and_split(struct extent_pool *pool, uint32_t order)
{
    if (pool->orders_free >> order == 0)
        extent_pool_merge(pool);

    const uint32_t large_enough = pool->orders_free >> order << order;
    uint32_t found = large_enough != 0 ? (uint32_t)__builtin_ctz(large_enough)
                                       : 31 - (uint32_t)__builtin_clz(pool->orders_free);
    struct tx_buf *extent = LIST_FIRST(&pool->free[found]);

    remove_free(pool, extent);
    while (found > order) {
        const uint32_t half = EXTENT_SLOT_SIZE << --found;

        add_new(pool, extent->bytes + half, extent->iova + half, extent->slot + (1U << found),
                found);
    }
    extent->size = pool->extent_sizes[found];
    extent->refcnt = 1;
    extent->order = (uint8_t)found;
    return extent;
}

static __rte_noinline void merge_and_free(struct extent_pool *pool, struct tx_buf *extent)
{
    uint32_t order = extent->order;

    for (; order < BLOCK_ORDER; order++) {
        const bool is_upper = extent->slot & (1U << order);
        const uint32_t distance = EXTENT_SLOT_SIZE << order;
        struct tx_buf *buddy =
            tx_buf_before(is_upper ? extent->bytes - distance : extent->bytes + distance);

        if (buddy->refcnt != 0 || buddy->order != order)
            break;
        remove_free(pool, buddy);
        if (is_upper)
            extent = buddy;
    }
    add_free(pool, extent, order);
}

static struct tx_buf *take_cached(struct extent_pool *pool, uint32_t order)
{
    struct tx_buf *extent = pool->caches[order].first;

    pool->caches[order].first = extent->next;
    pool->caches[order].count--;
    pool->available -= extent->size;
    return extent;
}

void extent_pool_merge(struct extent_pool *pool)
{
    for (uint32_t order = 0; order < EXTENT_ORDERS; order++) {
        while (pool->caches[order].count > 0)
            merge_and_free(pool, take_cached(pool, order));
    }
}

static uint32_t order_for(const struct extent_pool *pool, uint32_t wanted)
{
    uint32_t order = wanted > pool->extent_sizes[BLOCK_ORDER - 1] ? BLOCK_ORDER : 0;

    while (order < BLOCK_ORDER && pool->extent_sizes[order] < wanted)
        order++;
    return order;
}

uint32_t extent_size_when_short(const struct extent_pool *pool, uint32_t needed, uint32_t wanted)
{
    uint32_t order = order_for(pool, wanted);

    if (needed + MAX_SPLIT_LOSS > pool->available)
        return needed;
    while (pool->extent_sizes[order] > RTE_MAX((uint64_t)needed, pool->available / 2))
        order--;
    return pool->extent_sizes[order];
}

struct tx_buf *extent_alloc(struct extent_pool *pool, uint32_t wanted)
{
    const uint32_t order = order_for(pool, wanted);
    struct tx_buf *extent =
        pool->caches[order].count > 0 ? take_cached(pool, order) : take_and_split(pool, order);
    extent->next = NULL;
    extent->length = 0;
    return extent;
}

/* A cached extent keeps its last reference, so its buddy does not merge with it. */
void extent_free(struct extent_pool *pool, struct tx_buf *extent)
{
    const uint32_t order = extent->order;

    if (pool->caches[order].count == MAX_CACHED) {
        merge_and_free(pool, extent);
        return;
    }
    extent->next = pool->caches[order].first;
    pool->caches[order].first = extent;
    pool->caches[order].count++;
    pool->available += extent->size;
}
