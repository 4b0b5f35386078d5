/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The memory of a queue's TCP send buffers: a buddy allocator over blocks of 16 KiB.
 *
 * A 64-byte message takes 128 bytes, and a bulk sender takes whole blocks. A send buffer is a list
 * of extents of any size, so every free byte can be used, however fragmented the pool is.
 *
 * The most recently freed extents are cached and not merged, as in glibc's fast bins. Otherwise
 * every small message on an idle queue would split a whole block and merge it again.
 */
#pragma once

#include <stdint.h>

#include <rte_branch_prediction.h>

#include "port/tx_buf.h"

#define EXTENT_SLOT_SIZE (2U * TX_BUF_OVERHEAD)
#define EXTENT_ORDERS 8
#define EXTENT_BLOCK_SIZE (EXTENT_SLOT_SIZE << (EXTENT_ORDERS - 1))

/* Sizes count the bytes that extents can hold, without their overhead. */
struct extent_pool {
    uint64_t available;
    uint64_t reserve; /* The last part of the pool, which is rationed: see tcp_send_quota.c. */
    uint64_t size;
    uint32_t orders_free; /* A bit for each list in `free` that is not empty. */
    uint32_t extent_sizes[EXTENT_ORDERS];
    struct {
        struct tx_buf *first;
        uint32_t count;
    } caches[EXTENT_ORDERS];
    LIST_HEAD(, tx_buf) free[EXTENT_ORDERS];
    struct rte_mempool *mempool;
};

/*
 * Makes a pool of at least `size` bytes. No extent is longer than `max_segment`, the most that the
 * driver takes in one descriptor. Returns 0 or -ENOMEM.
 */
int extent_pool_init(struct extent_pool *pool, uint64_t size, uint32_t max_segment, int socket);

/* Also takes a pool that is all zeros. */
void extent_pool_fini(struct extent_pool *pool);

/*
 * Takes an empty extent with one reference: the smallest that holds `wanted` bytes, or else the
 * largest that is free. The pool must not be empty.
 */
struct tx_buf *extent_alloc(struct extent_pool *pool, uint32_t wanted);

/* For tx_buf_free(). */
void extent_free(struct extent_pool *pool, struct tx_buf *extent);

/* Empties the caches. Merging saves overhead, so `available` may rise. */
void extent_pool_merge(struct extent_pool *pool);

static inline uint32_t extent_pool_block(const struct extent_pool *pool)
{
    return pool->extent_sizes[EXTENT_ORDERS - 1];
}

uint32_t extent_size_when_short(const struct extent_pool *pool, uint32_t needed, uint32_t wanted);

/*
 * What to ask of extent_alloc() for `needed` bytes, if room for `wanted` would be better. An extent
 * that is left partly empty gets at most half of what is free. Quotas count only the bytes in use,
 * so rounding up could otherwise take all the reserve of a small pool.
 */
static inline uint32_t extent_size_for(const struct extent_pool *pool, uint32_t needed,
                                       uint32_t wanted)
{
    if (likely(pool->available >= 2 * EXTENT_BLOCK_SIZE))
        return wanted;
    return extent_size_when_short(pool, needed, wanted);
}
