/* SPDX-License-Identifier: BSD-3-Clause */
/* Every kind of sender gets its share of the TX ring, which holds no more than the link needs. */
#include <inttypes.h>

#include "peer.h"
#include "traffic.h"

#define MBPS UINT64_C(1000000)
#define GBPS (1000 * MBPS)
#define RTT_NS (100 * NS_PER_US)
#define FLOWS 100
#define MESSAGE 1000
#define MAX_SRTT_NS (3 * NS_PER_MS)
/* The CRC, the preamble and the gap. */
#define WIRE_OVERHEAD 24
#define FULL_FRAME 1514

#define TEST(test) cmocka_unit_test_teardown(test, close_lan)
#define TEST_WITH(test, variable)                                                                  \
    ((struct CMUnitTest){#test ", " #variable, test, NULL, close_lan, &(variable)})
#define FOR_EACH_FLOOD(test) TEST_WITH(test, mbufs), TEST_WITH(test, copies), TEST_WITH(test, udp)

static struct traffic traffic;

static void open_lan(uint64_t bits_per_s, uint64_t rtt_ns)
{
    traffic_open(&traffic,
                 (struct lan_config){.rig.model = {.bits_per_s = bits_per_s, .skip_payload = true}},
                 rtt_ns);
}

static int close_lan(void **state __rte_unused)
{
    if (traffic.is_open)
        traffic_close(&traffic);
    return 0;
}

static uint64_t bytes_acked(const struct tcp_flow *flow)
{
    return tcp_info(flow->server.conn).bytes_acked;
}

/* Returns an idle connection, on a queue that the test's kind of sender has saturated. */
static struct tcp_flow *connect_and_saturate(void **state)
{
    open_lan(10 * GBPS, 0);

    struct group *group = group_start(&traffic, (struct group_config){.size = 1});
    traffic_run(&traffic, 20 * NS_PER_MS);
    assert_int_equal(group->accepted, 1);

    const struct flood *flood = flood_start(&traffic, NEAR, *(enum flood_kind *)*state, 1500);
    traffic_run(&traffic, 4 * NS_PER_MS);
    assert_true(flood->bytes * 8 > 10 * GBPS / 1000 * 3);
    return group->flows;
}

static void tcp_gets_through_a_saturated_queue(void **state)
{
    struct tcp_flow *flow = connect_and_saturate(state);

    for (uint32_t i = 0; i < 280; i++) {
        flow_respond(flow, MESSAGE);
        traffic_run(&traffic, 100 * NS_PER_US);
    }
    print_message("%" PRIu64 " of %" PRIu64 " bytes acknowledged\n", bytes_acked(flow),
                  flow->server.to_send);
    assert_true(bytes_acked(flow) + 5 * MESSAGE >= flow->server.to_send);
}

static void arp_is_answered_on_a_saturated_queue(void **state)
{
    const uint32_t requests = 20;

    connect_and_saturate(state);
    traffic.inspects[FAR] = true;

    const struct crafted request = craft_neighbour_message(&traffic.lan, true);
    for (uint32_t i = 0; i < requests; i++) {
        assert_ok(cw_model_inject(traffic.lan.rig.model, FAR, request.bytes, request.length));
        traffic_run(&traffic, 130 * NS_PER_US);
    }
    traffic_run(&traffic, 2 * NS_PER_MS);
    print_message("%" PRIu64 " of %u requests answered\n", traffic.arp_replies, requests);
    assert_int_equal(traffic.arp_replies, requests);
}

static void retransmission_gets_through_a_saturated_queue(void **state)
{
    struct tcp_flow *flow = connect_and_saturate(state);

    rig_impair(&traffic.lan.rig, (struct cw_model_impairments){.loss = 1});
    flow_respond(flow, MESSAGE);
    traffic_run(&traffic, 3 * NS_PER_MS);
    rig_impair(&traffic.lan.rig, (struct cw_model_impairments){0});

    const uint64_t start = traffic.lan.rig.now;
    TRAFFIC_RUN_UNTIL(&traffic, flow->client.received == MESSAGE, 300 * NS_PER_MS);
    print_message("%" PRIu64 " bytes arrived in the %.1f ms after the loss\n",
                  flow->client.received, (double)(traffic.lan.rig.now - start) / NS_PER_MS);
    assert_int_equal(flow->client.received, MESSAGE);
    assert_true(tcp_info(flow->server.conn).retransmits > 0);
}

static struct group *start_bulk_flows(uint32_t count)
{
    return group_start(&traffic, (struct group_config){.size = count, .response = ENDLESS});
}

/* Returns whether the shares are within a factor of 2, and together keep the link busy. */
static bool shares_are_equal(enum flood_kind kind, uint32_t raw_length, uint32_t udp_length)
{
    const uint64_t duration_ns = 40 * NS_PER_MS;
    struct group *tcp = start_bulk_flows(1);

    traffic_run(&traffic, 2 * NS_PER_MS);

    struct flood *raw = flood_start(&traffic, NEAR, kind, raw_length);
    struct flood *udp = flood_start(&traffic, NEAR, FLOOD_UDP, udp_length);
    traffic_run(&traffic, 20 * NS_PER_MS);
    raw->bytes = udp->bytes = 0;

    const uint64_t tcp_bytes = group_measure(tcp, duration_ns).total;
    const uint64_t fewer = RTE_MIN(raw->bytes, udp->bytes);
    const uint64_t more = RTE_MAX(raw->bytes, udp->bytes);
    const uint64_t least = RTE_MIN(fewer, tcp_bytes);
    const uint64_t most = RTE_MAX(more, tcp_bytes);

    print_message("%s of %u bytes: %" PRIu64 " kB; UDP of %u: %" PRIu64 " kB; TCP: %" PRIu64
                  " kB\n",
                  flood_name(kind), raw_length, raw->bytes / 1000, udp_length, udp->bytes / 1000,
                  tcp_bytes / 1000);
    return most <= 2 * least &&
           (fewer + more + tcp_bytes) * 8 * NS_PER_SECOND / duration_ns > GBPS * 7 / 10;
}

static void raw_udp_and_tcp_get_equal_bytes(void **state)
{
    static const uint32_t lengths[][2] = {{1500, 1500}, {64, 1500}, {1500, 64}, {64, 64}};
    uint32_t unequal = 0;

    for (uint32_t i = 0; i < RTE_DIM(lengths); i++) {
        open_lan(GBPS, RTT_NS);
        unequal += !shares_are_equal(*(enum flood_kind *)*state, lengths[i][0], lengths[i][1]);
        traffic_close(&traffic);
    }
    assert_int_equal(unequal, 0);
}

static uint64_t highest_srtt(const struct group *group)
{
    uint64_t highest = 0;

    assert_int_equal(group->accepted, group->config.size);
    for (uint32_t i = 0; i < group->config.size; i++)
        highest = RTE_MAX(highest, tcp_info(group->flows[i].server.conn).rtt_ns);
    return highest;
}

/* Measures, and checks that the flows together reach 95% of what the link can carry. */
static struct progress assert_line_rate(struct group *group, uint64_t duration_ns)
{
    const struct progress progress = group_measure(group, duration_ns);
    const uint64_t possible = traffic.lan.config.rig.model.bits_per_s *
                              tcp_info(group->flows[0].client.conn).mss /
                              (FULL_FRAME + WIRE_OVERHEAD);

    print_message("%.1f%% of line rate; %" PRIu64 " to %" PRIu64 " kB each; SRTT up to %.2f ms\n",
                  100.0 * (double)progress.bits_per_s / (double)possible, progress.least / 1000,
                  progress.most / 1000, (double)highest_srtt(group) / NS_PER_MS);
    assert_true(progress.bits_per_s * 100 >= possible * 95);
    return progress;
}

static void bulk_flows_share_the_link_with_a_short_queue(void **state __rte_unused)
{
    open_lan(GBPS, RTT_NS);

    struct group *group = start_bulk_flows(FLOWS);
    traffic_run(&traffic, 200 * NS_PER_MS);

    const struct progress progress = assert_line_rate(group, 400 * NS_PER_MS);
    assert_in_range(highest_srtt(group), RTT_NS, MAX_SRTT_NS);
    assert_true(progress.least * 3 >= progress.most * 2);
}

static void queue_follows_the_poll_interval(void **state)
{
    open_lan(GBPS, RTT_NS);

    struct group *group = start_bulk_flows(FLOWS);
    traffic_run(&traffic, 100 * NS_PER_MS);
    traffic.poll_interval_ns[NEAR] = *(uint32_t *)*state * NS_PER_MS;
    traffic_run(&traffic, 100 * NS_PER_MS);
    assert_line_rate(group, 200 * NS_PER_MS);

    /* Linux's BQL holds its limit for a second, and then the SRTT needs some samples. */
    uint32_t ms = 0;
    traffic.poll_interval_ns[NEAR] = 0;
    for (; ms < 3000 && highest_srtt(group) > MAX_SRTT_NS; ms += 50)
        traffic_run(&traffic, 50 * NS_PER_MS);
    print_message("after %u ms of fast polling: ", ms);
    assert_line_rate(group, 100 * NS_PER_MS);
    assert_in_range(highest_srtt(group), RTT_NS, MAX_SRTT_NS);
}

/* With short frames the ring is the limit: each poll can fill it once, but for a reserve. */
static void seldom_polled_sender_gets_what_the_ring_allows(void **state)
{
    static const uint32_t lengths[] = {1500, 64};
    static const uint32_t intervals_ms[] = {1, 5};
    const uint64_t duration_ms = 100;

    for (uint32_t i = 0; i < 4; i++) {
        const uint32_t length = lengths[i / 2];
        const uint32_t interval_ms = intervals_ms[i % 2];
        const uint64_t by_link = GBPS / 8 / 1000 * duration_ms / (length + WIRE_OVERHEAD);
        const uint64_t by_ring = CW_DEFAULT_RING * duration_ms / interval_ms;

        open_lan(GBPS, RTT_NS);
        traffic.poll_interval_ns[NEAR] = interval_ms * NS_PER_MS;

        struct flood *flood = flood_start(&traffic, NEAR, *(enum flood_kind *)*state, length);
        traffic_run(&traffic, 100 * NS_PER_MS);
        flood->bytes = 0;
        traffic_run(&traffic, duration_ms * NS_PER_MS);

        const uint64_t frames = flood->bytes / length;
        traffic_close(&traffic);
        print_message("%u bytes, a poll every %u ms: %" PRIu64 " frames; the link allows %" PRIu64
                      " and the ring %" PRIu64 "\n",
                      length, interval_ms, frames, by_link, by_ring);
        assert_true(frames * 100 >= RTE_MIN(by_link * 95, by_ring * 85));
    }
}

/* No qdisc stands before the ring, so an application may count on it to hold a burst. */
static void idle_ring_takes_a_whole_burst_even_after_an_overload(void **state)
{
    open_lan(GBPS, RTT_NS);

    struct flood *flood = flood_start(&traffic, NEAR, *(enum flood_kind *)*state, 1500);
    for (uint32_t burst = 0; burst < 2; burst++) {
        traffic_run(&traffic, 150 * NS_PER_MS);
        flood->paused = true;
        traffic_run(&traffic, 20 * NS_PER_MS);

        flood->paused = false;
        flood->bytes = 0;
        flood_send(flood);
        assert_in_range(flood->bytes / 1500, CW_DEFAULT_RING * 9 / 10, CW_DEFAULT_RING);
    }
}

/* Returns how many of its frames a raw sender and a UDP socket were refused, at 16 Mb/s each. */
static uint32_t refusals_of_light_senders(struct cw_udp *udp)
{
    static const uint8_t bytes[200] = {2, 0, 0, 0, 0, 0x99, 2, 0, 0, 0, 0, 1, 0x88, 0xb5};
    struct iovec whole = {(void *)bytes, sizeof bytes};
    uint32_t refusals = 0;

    for (uint32_t i = 0; i < 1000; i++) {
        refusals +=
            cw_udp_sendmsg(udp, &(struct msghdr){.msg_iov = &whole, .msg_iovlen = 1}, 0) < 0;
        refusals +=
            cw_queue_send_copy(traffic.lan.rig.queues[NEAR], &(struct cw_frame){&whole, 1}, 1) < 0;
        traffic_run(&traffic, 100 * NS_PER_US);
    }
    return refusals;
}

/* A heartbeat or a log message is often sent without a retry. */
static void light_senders_are_not_refused_beside_bulk_flows(void **state __rte_unused)
{
    for (uint32_t flows = 1; flows <= 16; flows *= 4) {
        open_lan(GBPS, RTT_NS);

        struct flood *light = flood_start(&traffic, NEAR, FLOOD_UDP, 1500);
        light->paused = true;
        start_bulk_flows(flows);
        traffic_run(&traffic, 20 * NS_PER_MS);
        assert_int_equal(refusals_of_light_senders(light->udp), 0);
        assert_true(queue_stats(traffic.lan.rig.queues[NEAR]).ring_full > 0);
        traffic_close(&traffic);
    }
}

/*
 * Without TSO, or with short datagrams, one quantum can take every descriptor or frame buffer. And
 * an application that takes one event at a time hears of a wake-up some polls later.
 */
static void writable_udp_sockets_find_room(void **state __rte_unused)
{
    for (uint32_t i = 0; i < 16; i++) {
        const struct cw_port_config port = {.disabled_offloads = CW_OFFLOAD_TSO,
                                            .frame_buffers = i & 1 ? 128 : 0};

        traffic_open(&traffic,
                     (struct lan_config){.rig = {.model.skip_payload = true, .port = port}},
                     RTT_NS);
        traffic.poll_interval_ns[NEAR] = NS_PER_MS;
        traffic.events_per_poll = i & 8 ? 1 : 0;
        if (i & 2)
            start_bulk_flows(8);
        traffic_run(&traffic, 15 * NS_PER_MS);
        for (uint32_t socket = 0; socket < 3; socket++)
            flood_start(&traffic, NEAR, FLOOD_UDP, i & 4 ? 64 : 1500);
        traffic_run(&traffic, 20 * NS_PER_MS);
        print_message("%" PRIu64 " of %" PRIu64 " WRITABLE events came with no room\n",
                      traffic.udp_wakeups.empty, traffic.udp_wakeups.count);
        assert_true(traffic.udp_wakeups.count > 0);
        assert_int_equal(traffic.udp_wakeups.empty, 0);
        traffic_close(&traffic);
    }
}

/* Between an event and its send come SYNs, which are urgent, and then ARP requests. */
static void urgent_packets_leave_room_for_a_writable_udp_socket(void **state __rte_unused)
{
    struct lan *lan = &traffic.lan;
    struct cw_event event = {0};
    struct cw_tcp *conns[2 * CW_MIN_RING];

    traffic_open(&traffic, (struct lan_config){.rig.port.tx_ring = CW_MIN_RING}, RTT_NS);

    const struct flood *flood = flood_start(&traffic, NEAR, FLOOD_UDP, 1500);
    traffic_run(&traffic, NS_PER_MS);
    while (event.flags != CW_EVENT_WRITABLE) {
        rig_step(&lan->rig);
        assert_ok(cw_poll(lan->near, &event, sizeof event, 1));
    }
    for (uint32_t i = 0; i < RTE_DIM(conns); i++) {
        const uint32_t host = i < CW_MIN_RING ? 2 : i;

        assert_ok(cw_tcp_connect(lan->near, SOCKADDR(lan_host(lan, host, SERVICE_PORT)), NULL,
                                 &conns[i]));
    }
    assert_true(stack_stats(lan->near).replies_dropped > 0);
    queue_reclaim(lan->rig.queues[NEAR]);
    assert_int_equal(cw_udp_sendmsg(flood->udp, &(struct msghdr){0}, 0), 0);

    for (uint32_t i = 0; i < RTE_DIM(conns); i++)
        cw_tcp_abort(conns[i]);
}

/* The wire loses nothing, so a retransmission means that a timer ran out on data in our ring. */
static void nobody_times_out_on_a_slow_link(void **state __rte_unused)
{
    open_lan(10 * MBPS, RTT_NS);
    traffic.step_ns = 100 * NS_PER_US;

    struct group *group = group_start(&traffic, (struct group_config){
                                                    .size = FLOWS,
                                                    .response = ENDLESS,
                                                    .user_timeout_ns = 2 * NS_PER_SECOND,
                                                });
    traffic_run(&traffic, 2 * NS_PER_SECOND);

    const struct progress progress = assert_line_rate(group, 6 * NS_PER_SECOND);
    const uint64_t retransmits = stack_stats(traffic.lan.near).retransmits;
    print_message("%" PRIu64 " retransmissions\n", retransmits);
    assert_true(progress.least > 0);
    assert_true(retransmits <= progress.total / FULL_FRAME / 100);
}

/* An argument is a pattern for the names of the tests to run. */
int main(int argc, char **argv)
{
    static enum flood_kind mbufs = FLOOD_MBUFS;
    static enum flood_kind copies = FLOOD_COPIES;
    static enum flood_kind udp = FLOOD_UDP;
    static uint32_t one_ms = 1;
    static uint32_t five_ms = 5;
    const struct CMUnitTest tests[] = {
        FOR_EACH_FLOOD(tcp_gets_through_a_saturated_queue),
        FOR_EACH_FLOOD(arp_is_answered_on_a_saturated_queue),
        FOR_EACH_FLOOD(retransmission_gets_through_a_saturated_queue),
        TEST_WITH(raw_udp_and_tcp_get_equal_bytes, mbufs),
        TEST_WITH(raw_udp_and_tcp_get_equal_bytes, copies),
        TEST(bulk_flows_share_the_link_with_a_short_queue),
        TEST_WITH(queue_follows_the_poll_interval, one_ms),
        TEST_WITH(queue_follows_the_poll_interval, five_ms),
        FOR_EACH_FLOOD(seldom_polled_sender_gets_what_the_ring_allows),
        FOR_EACH_FLOOD(idle_ring_takes_a_whole_burst_even_after_an_overload),
        TEST(light_senders_are_not_refused_beside_bulk_flows),
        TEST(writable_udp_sockets_find_room),
        TEST(urgent_packets_leave_room_for_a_writable_udp_socket),
        TEST(nobody_times_out_on_a_slow_link),
    };

    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, start_eal, NULL);
}
