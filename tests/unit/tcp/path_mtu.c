/* SPDX-License-Identifier: BSD-3-Clause */
/* The MSS under ICMP (RFC 1191), in a black hole, and while it is probed (RFC 4821). */
#include "conversation.h"

/* The payloads of a full segment on Ethernet, and of one after each step down. */
#define FULL 1448
#define BASE 1012
#define SMALLEST 524

CONVERSATION(lower_path_mtu_resends_in_smaller_segments)
{
    start_in(ESTABLISHED, 0);
    send_segments(2);
    assert_true(tcp_is_in_flight(&conv.tcp, conv.sent.header.seq));
    assert_false(tcp_is_in_flight(&conv.tcp, conv.sent.header.seq + MSS));
    tcp_set_path_mss(&conv.tcp, 1400, conv.now);
    expect_silence();

    tcp_set_path_mss(&conv.tcp, 812, conv.now);
    expect(.length = 800);
    expect(.seq = 800, .length = 800);
    expect(.seq = 1600, .length = 400);
}

CONVERSATION(only_the_initial_window_shrinks_with_the_mss)
{
    start_in(ESTABLISHED, 0);
    send_segments(10);
    tcp_set_path_mss(&conv.tcp, 412, conv.now);
    assert_int_equal(emit_all(), 10 * 400);

    start_in(ESTABLISHED, 0);
    send_segments(10);
    feed(.ack = 10 * MSS);
    const uint32_t cwnd = info().congestion_window;
    tcp_set_path_mss(&conv.tcp, 412, conv.now);
    assert_int_equal(info().congestion_window, cwnd);
}

/* Loses all that is sent, until the MSS changes. Returns how long that took. */
static uint64_t lose_until_mss_falls(void)
{
    const uint64_t start = conv.now;

    for (const uint32_t mss = info().mss; info().mss == mss; wait_for_output()) {
        assert_state(ESTABLISHED);
        emit_all();
    }
    return conv.now - start;
}

CONVERSATION(unacknowledged_data_lowers_the_mss_in_two_steps)
{
    start_in(ESTABLISHED, .peer_mss = 1460);
    write_bytes(3 * FULL);
    assert_in_range(lose_until_mss_falls(), 600 * MS, 700 * MS);
    expect(.length = BASE);
    assert_in_range(lose_until_mss_falls(), 2 * SECONDS, 3 * SECONDS);
    expect(.length = SMALLEST);
}

CONVERSATION(small_segments_and_a_zero_window_are_no_black_hole)
{
    for (int shut = 0; shut < 2; shut++) {
        start_in(ESTABLISHED, .peer_mss = 1460);
        write_bytes(shut ? FULL : SMALLEST);
        emit_all();
        for (const uint64_t end = conv.now + 20 * SECONDS; conv.now < end; emit_all()) {
            if (shut)
                feed(.zero_window = true);
            wait_for_output();
        }
        assert_int_equal(info().mss, FULL);
    }
}

/* The retransmissions are the only window probes, so one of them has to get through. */
CONVERSATION(a_zero_window_does_not_hide_a_black_hole)
{
    start_in(ESTABLISHED, .peer_mss = 1460);
    write_bytes(FULL);
    emit_all();
    feed(.zero_window = true);
    assert_in_range(lose_until_mss_falls(), 600 * MS, 900 * MS);
    expect(.length = BASE);
    assert_in_range(lose_until_mss_falls(), 2 * SECONDS, 3 * SECONDS);
    expect(.length = SMALLEST);
}

/* Leaves the MSS at BASE and nothing in flight, as a path MTU from ICMP does when it expires. */
static void start_below_the_path_mss(uint8_t declined)
{
    const uint16_t options = declined & TCP_HAS_TIMESTAMPS ? 0 : TCP_TIMESTAMPS_LENGTH;

    start_in(ESTABLISHED, .peer_mss = FULL + options, .declined = declined);
    tcp_set_path_mss(&conv.tcp, BASE + options, conv.now);
    tcp_set_path_mss(&conv.tcp, FULL + options, conv.now);
    assert_int_equal(info().mss, BASE);
}

CONVERSATION(an_acknowledged_probe_raises_the_mss)
{
    start_below_the_path_mss(0);
    write_bytes(FULL + BASE);
    expect(.length = FULL);
    expect(.seq = FULL, .length = BASE);
    assert_int_equal(info().mss, BASE);
    feed(.ack = FULL);
    assert_int_equal(info().mss, FULL);
}

/* The mark sets ssthresh for the old MSS, and cwnd falls to it after the probe has succeeded. */
CONVERSATION(a_mark_during_a_probe_leaves_room_for_a_segment)
{
    start_in(ESTABLISHED, .peer_mss = 1460, .ecn = true);
    tcp_set_path_mss(&conv.tcp, SMALLEST + TCP_TIMESTAMPS_LENGTH, conv.now);
    while (info().congestion_window > FULL * 4 / 3) {
        write_bytes(10);
        emit_all();
        feed(.ack = conv.written, .flags = TCP_ECE);
    }
    tcp_set_path_mss(&conv.tcp, FULL + TCP_TIMESTAMPS_LENGTH, conv.now);

    write_bytes(10);
    emit_all();
    write_bytes(FULL + 10);
    assert_int_equal(emit_all(), FULL + 10);
    feed(.ack = conv.written - FULL - 10, .flags = TCP_ECE);
    feed(.ack = conv.written - 10);
    feed(.ack = conv.written);
    assert_int_equal(info().mss, FULL);
    write_bytes(FULL);
    assert_int_equal(emit_all(), FULL);
}

CONVERSATION(a_short_message_probes_as_far_as_it_reaches)
{
    start_below_the_path_mss(0);
    write_bytes(1200);
    expect(.length = 1200);
    feed(.ack = 1200);
    assert_int_equal(info().mss, 1200);
}

static void assert_probe_is_resent_without_a_reduction(uint32_t cwnd)
{
    expect(.length = BASE);
    expect(.seq = BASE, .length = FULL - BASE);
    feed(.ack = conv.written);
    assert_true(info().congestion_window >= cwnd);
    assert_int_equal(info().mss, BASE);
    assert_int_equal(conv.pools.counters.recoveries, 0);
}

CONVERSATION(a_lost_probe_is_no_congestion_signal)
{
    start_below_the_path_mss(0);
    write_bytes(FULL + 4 * BASE);
    emit_all();
    wait_for(RTT);
    feed(.sacks = {{FULL, FULL + 4 * BASE}});
    assert_probe_is_resent_without_a_reduction(10 * BASE);
}

CONVERSATION(nor_is_it_without_sack)
{
    start_below_the_path_mss(TCP_HAS_SACK_PERMITTED);
    write_bytes(FULL + 5 * BASE);
    emit_all();
    wait_for(RTT);
    for (int i = 0; i < 5; i++)
        feed(.ack = 0);
    assert_probe_is_resent_without_a_reduction(10 * BASE);
}

CONVERSATION(nor_is_it_at_the_tail)
{
    start_below_the_path_mss(0);
    write_bytes(FULL);
    expect(.length = FULL);
    wait_for_output();
    expect(.seq = FULL - BASE, .length = BASE);
    wait_for(RTT);
    feed(.sacks = {{FULL - BASE, FULL}});
    wait_for_output();
    expect(.length = FULL - BASE);
    write_bytes(100);
    emit_all();
    wait_for(RTT);
    feed(.ack = FULL + 100);
    assert_int_equal(info().congestion_window, 10 * BASE);
    assert_int_equal(info().mss, BASE);
}

CONVERSATION(a_loss_beside_the_probe_is_one)
{
    start_below_the_path_mss(0);
    write_bytes(FULL + 5 * BASE);
    emit_all();
    wait_for(RTT);
    feed(.sacks = {{FULL + BASE, FULL + 5 * BASE}});
    assert_int_equal(conv.pools.counters.recoveries, 1);
}

CONVERSATION(icmp_about_a_probe_resends_only_the_probe)
{
    start_below_the_path_mss(0);
    write_bytes(FULL + 4 * BASE);
    emit_all();
    tcp_set_path_mss(&conv.tcp, BASE + TCP_TIMESTAMPS_LENGTH, conv.now);
    wait_for(RTT);
    feed(.sacks = {{FULL, FULL + 4 * BASE}});
    assert_probe_is_resent_without_a_reduction(10 * BASE);
    write_bytes(FULL);
    expect(.seq = FULL + 4 * BASE, .length = BASE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        conversation_test(lower_path_mtu_resends_in_smaller_segments),
        conversation_test(only_the_initial_window_shrinks_with_the_mss),
        conversation_test(unacknowledged_data_lowers_the_mss_in_two_steps),
        conversation_test(small_segments_and_a_zero_window_are_no_black_hole),
        conversation_test(a_zero_window_does_not_hide_a_black_hole),
        conversation_test(an_acknowledged_probe_raises_the_mss),
        conversation_test(a_mark_during_a_probe_leaves_room_for_a_segment),
        conversation_test(a_short_message_probes_as_far_as_it_reaches),
        conversation_test(a_lost_probe_is_no_congestion_signal),
        conversation_test(nor_is_it_without_sack),
        conversation_test(nor_is_it_at_the_tail),
        conversation_test(a_loss_beside_the_probe_is_one),
        conversation_test(icmp_about_a_probe_resends_only_the_probe),
    };

    return run_conversations(tests, RTE_DIM(tests));
}
