/* SPDX-License-Identifier: BSD-3-Clause */
/* The buddy allocator behind TCP's send buffers. */
#include "port/extent_pool.h"

#include <string.h>

#include <rte_memory.h>

#include "sim/rng.h"
#include "support/test.h"

#define POOL_SIZE 200000
#define SLOTS 256

static void a_message_takes_the_smallest_extent_that_holds_it(void **state __rte_unused)
{
    static const uint32_t cases[][2] = {
        {1, 64}, {64, 64}, {65, 192}, {1448, 1984}, {16320, 16320}, {UINT32_MAX, 16320},
    };
    struct extent_pool pool;

    assert_ok(extent_pool_init(&pool, POOL_SIZE, UINT16_MAX, SOCKET_ID_ANY));
    for (uint32_t i = 0; i < RTE_DIM(cases); i++) {
        struct tx_buf *extent = extent_alloc(&pool, cases[i][0]);

        assert_int_equal(extent->size, cases[i][1]);
        tx_buf_release(extent);
    }
    extent_pool_fini(&pool);
}

static void check_and_release(struct extent_pool *pool, struct tx_buf *extent, uint8_t fill)
{
    const uint64_t expected = pool->available + extent->size;

    for (uint32_t i = 0; i < extent->size; i++) {
        if (extent->bytes[i] != fill)
            fail_msg("two extents overlap");
    }
    tx_buf_release(extent);
    assert_true(pool->available >= expected);
}

/* Each extent is filled to its end, so an overlap would show in the data or break the lists. */
static void churn(uint32_t max_segment)
{
    struct tx_buf *extents[SLOTS] = {0};
    struct rng rng = {max_segment};
    struct extent_pool pool;
    uint32_t times_empty = 0;

    assert_ok(extent_pool_init(&pool, POOL_SIZE, max_segment, SOCKET_ID_ANY));
    assert_true(pool.size >= POOL_SIZE);
    for (uint32_t step = 0; step < 5000; step++) {
        const uint32_t slot = rng_between(&rng, 0, SLOTS - 1);

        if (extents[slot] != NULL) {
            check_and_release(&pool, extents[slot], (uint8_t)slot);
            extents[slot] = NULL;
        } else if (pool.available > 0) {
            struct tx_buf *extent = extent_alloc(&pool, rng_log_uniform(&rng, 1, 30000));

            assert_in_range(extent->size, 1, max_segment);
            assert_int_equal(((uintptr_t)extent->bytes | extent->size) % RTE_CACHE_LINE_SIZE, 0);
            assert_int_equal(extent->iova, (uintptr_t)extent->bytes);
            memset(extent->bytes, (int)slot, extent->size);
            extents[slot] = extent;
        }
        times_empty += pool.available == 0;
    }
    assert_true(times_empty > 0);

    for (uint32_t slot = 0; slot < SLOTS; slot++) {
        if (extents[slot] != NULL)
            check_and_release(&pool, extents[slot], (uint8_t)slot);
    }
    extent_pool_merge(&pool);
    assert_int_equal(pool.available, pool.size);
    assert_int_equal(pool.orders_free, 1U << (EXTENT_ORDERS - 1));
    extent_pool_fini(&pool);
}

static void extents_never_overlap_and_merge_back_into_blocks(void **state __rte_unused)
{
    churn(8192);
    churn(15872);
    churn(UINT16_MAX);
}

/* Takes extents for a message as a bulk sender does, and returns what is then free. */
static uint64_t left_after(struct extent_pool *pool, uint32_t length)
{
    struct tx_buf *extents[SLOTS];
    uint32_t count = 0;

    for (; length > 0; count++) {
        assert_true(pool->available >= length);
        extents[count] = extent_alloc(pool, extent_size_for(pool, length, UINT32_MAX));
        length -= RTE_MIN(length, extents[count]->size);
    }

    const uint64_t left = pool->available;
    while (count > 0)
        tx_buf_release(extents[--count]);
    extent_pool_merge(pool);
    return left;
}

static void rounding_up_never_takes_the_last_of_a_pool(void **state __rte_unused)
{
    static const uint32_t max_segments[] = {8192, 15872, UINT16_MAX};
    struct extent_pool pool;

    for (uint32_t i = 0; i < RTE_DIM(max_segments); i++) {
        assert_ok(extent_pool_init(&pool, 1, max_segments[i], SOCKET_ID_ANY));
        for (uint32_t length = 1; length <= pool.size; length++) {
            const uint64_t unused = pool.size - length;

            assert_true(2 * left_after(&pool, length) + 2048 >= unused);
        }
        extent_pool_fini(&pool);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_takes_the_smallest_extent_that_holds_it),
        cmocka_unit_test(extents_never_overlap_and_merge_back_into_blocks),
        cmocka_unit_test(rounding_up_never_takes_the_last_of_a_pool),
    };

    return cmocka_run_group_tests(tests, start_eal, NULL);
}
