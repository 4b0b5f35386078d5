/* SPDX-License-Identifier: BSD-3-Clause */
/* What a send gets while `send_memory` is plentiful and while it is short, and what wakes it. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_log.h>

#include "lan.h"

#define KIB 1024
#define MIB (KIB * KIB)
#define SMALL_WINDOW 4000

static struct lan lan;
static struct cw_queue *queue;
static struct tx_buf *held;

static int open_lan(void **state __rte_unused)
{
    lan_open_pair(&lan, (struct lan_config){.rig.unrecorded = true});
    queue = lan.rig.queues[NEAR];
    return 0;
}

static int close_lan(void **state __rte_unused)
{
    release_held(&held);
    lan_close(&lan);
    return 0;
}

static void leave_only_the_reserve(void)
{
    hold_send_memory(&held, queue, queue->send_pool.reserve - 1);
}

static uint64_t buffered(const struct link *link)
{
    const struct cw_tcp_info info = tcp_info(link->client);

    return info.bytes_accepted - info.bytes_acked;
}

/* Offers data at once and after each CW_EVENT_WRITABLE, while the peer reads nothing. */
static void send_until_stalled(struct link *link)
{
    do {
        link->client_seen.flags = 0;
        assert_in_range(send_pattern(link->client, 100000, 0), 1, 99999);
        lan_run(&lan, 100 * NS_PER_MS);
    } while (link->client_seen.flags & CW_EVENT_WRITABLE);
}

/* 1.0 let connections fill seven eighths of the pool, whatever their peers' windows. */
static void a_roomy_pool_takes_whole_messages_beyond_the_window(void **state __rte_unused)
{
    static struct link links[13];
    const struct cw_tcp_config config = {.send_buffer = MIB, .receive_buffer = SMALL_WINDOW};
    struct link last;

    for (uint32_t i = 0; i < RTE_DIM(links); i++) {
        lan_link(&lan, &links[i], config);
        assert_int_equal(cw_tcp_send_space(links[i].client), MIB);
        assert_int_equal(send_pattern(links[i].client, MIB, i % 2 ? CW_MSG_ALL : 0), MIB);
    }
    lan_link(&lan, &last, config);
    assert_int_equal(send_pattern(last.client, 800 * KIB, 0), 800 * KIB);
}

static void a_small_message_takes_little(void **state __rte_unused)
{
    static struct link links[200];

    for (uint32_t i = 0; i < RTE_DIM(links); i++)
        lan_link(&lan, &links[i], (struct cw_tcp_config){0});
    for (uint32_t i = 0; i < RTE_DIM(links); i++)
        assert_int_equal(send_pattern(links[i].client, 64, 0), 64);
    assert_in_range(send_memory_in_use(queue), 200 * 64, 200 * 140);
}

/* The window update is lost, so only a probe from a sender with nothing to send can find it. */
static void a_stalled_peer_holds_nothing_and_is_probed(void **state __rte_unused)
{
    struct link link;
    uint64_t received = 0;

    lan_link(&lan, &link, (struct cw_tcp_config){.receive_buffer = SMALL_WINDOW});
    leave_only_the_reserve();
    send_until_stalled(&link);
    lan_run(&lan, 300 * NS_PER_SECOND);
    assert_int_equal(buffered(&link), 0);
    assert_int_equal(link.client_seen.flags, 0);

    rig_impair(&lan.rig, (struct cw_model_impairments){.loss = 1});
    assert_int_equal(receive_pattern(link.server, &received), -EAGAIN);
    lan_run(&lan, NS_PER_MS);
    rig_impair(&lan.rig, (struct cw_model_impairments){0});
    RUN_UNTIL(&lan, link.client_seen.flags != 0);
    assert_int_equal(link.client_seen.flags, CW_EVENT_WRITABLE);

    /* The application has nothing more to say. The answered probes must not count against it. */
    lan_run(&lan, 300 * NS_PER_SECOND);
    lan_transfer(&lan, &link, 50000);
}

static void a_stalled_peer_that_dies_times_out(void **state __rte_unused)
{
    struct link link;

    lan_link(&lan, &link, (struct cw_tcp_config){.receive_buffer = SMALL_WINDOW});
    leave_only_the_reserve();
    send_until_stalled(&link);
    rig_impair(&lan.rig, (struct cw_model_impairments){.loss = 1});
    RUN_UNTIL(&lan, link.client_seen.flags != 0);
    assert_int_equal(link.client_seen.error, -ETIMEDOUT);
}

/* The reserve of such a pool is one block, which a single extent could take. */
static void a_bulk_sender_leaves_room_in_a_small_pool(void **state __rte_unused)
{
    for (uint32_t first = 1000; first < 16000; first += 1000) {
        struct link links[2];

        lan_open_pair(&lan, (struct lan_config){.rig.port.send_memory = 128 * KIB});
        for (uint32_t i = 0; i < RTE_DIM(links); i++)
            lan_link(&lan, &links[i], (struct cw_tcp_config){0});
        lan_transfer(&lan, &links[0], 100 * KIB);
        lan_run(&lan, 200 * NS_PER_MS);
        hold_send_memory(&held, lan.rig.queues[NEAR], 16 * KIB);

        assert_true(send_pattern(links[0].client, first, 0) > 0);
        while (send_pattern(links[0].client, 100 * KIB, 0) > 0)
            continue;
        assert_int_equal(send_pattern(links[1].client, 64, 0), 64);
        close_lan(NULL);
    }
}

static void wake_after_empty_pool(struct link *link, size_t length, int flags)
{
    lan_link(&lan, link, (struct cw_tcp_config){0});
    hold_send_memory(&held, queue, 0);
    assert_int_equal(send_pattern(link->client, length, flags), -EAGAIN);
    release_held(&held);
    RUN_UNTIL(&lan, link->client_seen.flags & CW_EVENT_WRITABLE);
}

static void a_wake_up_keeps_its_promise_when_others_take_all(void **state __rte_unused)
{
    struct link link;

    wake_after_empty_pool(&link, 100000, CW_MSG_ALL);
    hold_send_memory(&held, queue, 0);
    lan_run(&lan, 99 * NS_PER_MS);
    assert_int_equal(cw_tcp_send_space(link.client), 100000);
    assert_int_equal(send_pattern(link.client, 100000, CW_MSG_ALL), 100000);
}

static void an_unused_reservation_goes_to_the_next_writer(void **state __rte_unused)
{
    struct link idle;
    struct link next;

    wake_after_empty_pool(&idle, 1000, 0);
    lan_link(&lan, &next, (struct cw_tcp_config){0});
    hold_send_memory(&held, queue, 0);
    assert_int_equal(send_pattern(next.client, 100, 0), -EAGAIN);
    lan_run(&lan, 250 * NS_PER_MS);
    assert_int_equal(next.client_seen.flags, CW_EVENT_WRITABLE);
    assert_int_equal(send_pattern(next.client, 100, 0), 100);
}

static void a_message_that_cannot_fit_lets_others_pass(void **state __rte_unused)
{
    struct link large;
    struct link small;

    lan_link(&lan, &large, (struct cw_tcp_config){0});
    lan_link(&lan, &small, (struct cw_tcp_config){0});
    hold_send_memory(&held, queue, 100 * KIB);
    assert_int_equal(send_pattern(large.client, 200 * KIB, CW_MSG_ALL), -EAGAIN);

    const uint64_t start = lan.rig.now;
    lan_transfer(&lan, &small, MIB);
    assert_in_range(lan.rig.now - start, 1, 200 * NS_PER_MS);
    assert_int_equal(large.client_seen.flags, 0);
}

static void the_log_names_the_pool_once_and_only_if_it_is_the_limit(void **state __rte_unused)
{
    char *log = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&log, &length);
    struct link link;

    assert_ok(rte_openlog_stream(stream));
    lan_link(&lan, &link, (struct cw_tcp_config){0});
    lan_transfer(&lan, &link, 2 * MIB);
    fflush(stream);

    const size_t while_roomy = length;
    hold_send_memory(&held, queue, 50 * KIB);
    lan_transfer(&lan, &link, MIB);
    rte_openlog_stream(NULL);
    fclose(stream);

    assert_int_equal(while_roomy, 0);
    assert_true(queue_stats(queue).pool_empty > 1);
    assert_non_null(strstr(log, "send_memory"));
    assert_ptr_equal(strchr(log, '\n'), log + length - 1);
    free(log);
}

#define lan_test(name) cmocka_unit_test_setup_teardown(name, open_lan, close_lan)

int main(void)
{
    const struct CMUnitTest tests[] = {
        lan_test(a_roomy_pool_takes_whole_messages_beyond_the_window),
        lan_test(a_small_message_takes_little),
        lan_test(a_stalled_peer_holds_nothing_and_is_probed),
        lan_test(a_stalled_peer_that_dies_times_out),
        cmocka_unit_test(a_bulk_sender_leaves_room_in_a_small_pool),
        lan_test(a_wake_up_keeps_its_promise_when_others_take_all),
        lan_test(an_unused_reservation_goes_to_the_next_writer),
        lan_test(a_message_that_cannot_fit_lets_others_pass),
        lan_test(the_log_names_the_pool_once_and_only_if_it_is_the_limit),
    };

    return cmocka_run_group_tests(tests, start_eal, NULL);
}
