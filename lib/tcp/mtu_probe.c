/* SPDX-License-Identifier: BSD-3-Clause */
/* The MSS of a connection: what ICMP reports, black holes, and the search for a larger one. */
#include "tcp/mtu_probe.h"

#include "tcp/internal.h"

/* What is likely to get through any tunnel (RFC 4821, 7.2). */
#define BASE_MSS 1024
/*
 * After so many RTOs without progress, the MSS falls to BASE_MSS, and then to the family's default.
 * With the back-off, these are the second and the fourth time-out.
 */
#define RTOS_TO_BASE 2
#define RTOS_TO_DEFAULT 14
/* The search ends when it could gain less than this. */
#define RESOLUTION 8
#define SEARCH_INTERVAL (600 * NS_PER_SECOND) /* RFC 4821, 7.3. */
#define SEARCH_CLOCK_SHIFT 30
/* A size fails after two losses of the probe alone, or four among other losses (RFC 4821, 7.6). */
#define ISOLATED_LOSS 2
#define LOSSES_TO_FAIL 4
/* Without SACK, this many segments must follow a probe to show its loss (RFC 4821, 7.4). */
#define FOLLOWERS 3U
#define INITIAL_SEGMENTS 10U

/* RFC 6691, 2. */
static uint16_t less_options(const struct tcp *tcp, uint16_t mss)
{
    const bool timestamps = tcp->state != TCP_STATE_SYN_SENT && tcp_uses(tcp, TCP_HAS_TIMESTAMPS);

    return (uint16_t)(tcp_bounded_mss(mss) - (timestamps ? TCP_TIMESTAMPS_LENGTH : 0));
}

static void start_search(struct mtu_search *mtu, uint16_t high)
{
    mtu->high = high;
    mtu->losses = 0;
    mtu->bisecting = false;
}

static void end_search_if_close(struct tcp *tcp, uint64_t now)
{
    struct mtu_search *mtu = &tcp->mtu;

    if (mtu->high > tcp->send.mss && (!mtu->bisecting || mtu->high - tcp->send.mss >= RESOLUTION))
        return;
    mtu->high = tcp->send.mss;
    mtu->next_search = (uint32_t)((now + SEARCH_INTERVAL) >> SEARCH_CLOCK_SHIFT);
}

void mtu_probe_reset(struct tcp *tcp, uint16_t mss)
{
    tcp->mtu.high = tcp->send.mss = tcp->send.max_mss = less_options(tcp, mss);
}

/* RFC 1191, 6.4. The loss was not due to congestion, but the initial window counts segments. */
static void lower_for_icmp(struct tcp *tcp, uint16_t mss, uint64_t now)
{
    const uint16_t old = tcp->send.mss;

    if (tcp->bytes_acked < (uint64_t)INITIAL_SEGMENTS * old && tcp->recovery.phase == RECOVERY_NONE)
        tcp->cc.cwnd = (uint32_t)((uint64_t)tcp->cc.cwnd * mss / old); /* RFC 5681, 3.1. */
    tcp->send.mss = mss;
    tcp->mtu.probe_length = 0;
    scoreboard_mark_all_lost(&tcp->board);
    tcp_schedule(tcp, now);
}

void tcp_set_path_mss(struct tcp *tcp, uint16_t path_mss, uint64_t now)
{
    struct mtu_search *mtu = &tcp->mtu;
    const uint16_t allowed = path_mss < mtu->agreed_mss ? path_mss : mtu->agreed_mss;
    const uint16_t max_mss = less_options(tcp, allowed);

    if (tcp_is_connecting(tcp)) {
        mtu_probe_reset(tcp, allowed);
        return;
    }
    if (max_mss > tcp->send.max_mss || max_mss < mtu->high)
        start_search(mtu, max_mss);
    tcp->send.max_mss = max_mss;
    if (max_mss < tcp->send.mss)
        lower_for_icmp(tcp, max_mss, now);
}

/* Retransmissions into a zero window are not acknowledged, but they are answered if they arrive. */
static bool peer_refuses_data(const struct tcp *tcp)
{
    return tcp->send.window_end == tcp->send.una && tcp->times.last_rcv >= tcp->times.rto_start;
}

/*
 * RFC 4821, 7.7. It goes by time and not by RTOs, since small segments that get through keep the
 * RTO from expiring. An outage looks the same, so the first probe will be of the old size.
 */
void mtu_probe_detect_black_hole(struct tcp *tcp, uint64_t now)
{
    const uint64_t stalled = now - tcp->times.last_progress;

    if (stalled < RTOS_TO_BASE * tcp->rtt.timeout || tcp->recovery.phase == RECOVERY_NONE ||
        peer_refuses_data(tcp))
        return;

    const bool to_base =
        stalled < RTOS_TO_DEFAULT * tcp->rtt.timeout && tcp->default_mss < BASE_MSS;
    const uint16_t mss = less_options(tcp, to_base ? BASE_MSS : tcp->default_mss);
    if (mss >= tcp->send.mss || tcp_flight(tcp) - tcp->board.sacked <= mss)
        return;

    tcp->send.mss = mss;
    tcp->mtu.probe_length = 0;
    start_search(&tcp->mtu, tcp->mtu.high);
    tcp->pools->counters.mtu_black_holes++;
}

void mtu_probe_on_ack(struct tcp *tcp, uint64_t now)
{
    struct mtu_search *mtu = &tcp->mtu;

    /* The MSS does not rise during a recovery, whose windows were set for the old one. */
    if (tcp->recovery.phase != RECOVERY_NONE) {
        mtu_probe_detect_black_hole(tcp, now);
    } else if (seq_after(tcp->send.una, mtu->probe_seq)) {
        tcp->send.mss = mtu->probe_length < mtu->high ? mtu->probe_length : mtu->high;
        mtu->probe_length = 0;
        mtu->losses = 0;
        end_search_if_close(tcp, now);
    }
}

/* The size to try next, or 0. */
static uint32_t next_size(const struct tcp *tcp, uint64_t now)
{
    const struct mtu_search *mtu = &tcp->mtu;

    if (mtu->high == tcp->send.mss)
        return now >> SEARCH_CLOCK_SHIFT >= mtu->next_search ? tcp->send.max_mss : 0;
    return mtu->bisecting ? (tcp->send.mss + mtu->high + 1U) / 2 : mtu->high;
}

static uint32_t followers(const struct tcp *tcp)
{
    return tcp_uses(tcp, TCP_HAS_SACK_PERMITTED) ? 0 : FOLLOWERS * tcp->send.mss;
}

static bool has_room(const struct tcp *tcp, uint32_t length, uint32_t cwnd_room)
{
    return length <= cwnd_room && !seq_after(tcp->send.nxt + length, tcp->send.window_end);
}

uint32_t mtu_probe_due(const struct tcp *tcp, uint32_t cwnd_room, uint64_t now)
{
    const uint32_t size = next_size(tcp, now);

    if (size == 0 || tcp->mtu.probe_length != 0 || tcp->recovery.phase != RECOVERY_NONE ||
        tcp->recovery.dupacks != 0 || tcp->board.sacked != 0 || tcp_fin_is_sent(tcp) ||
        (tcp->pending & (PENDING_LOSS_PROBE | PENDING_MORE)))
        return 0;

    /* A connection that never has that much to send probes with what it has. */
    const uint32_t peer_window = seq_max(tcp->send.window_end, tcp->send.una) - tcp->send.una;
    const uint32_t window = RTE_MIN(tcp->cc.cwnd, peer_window);
    const uint32_t most = RTE_MIN(tcp_unsent(tcp), window);
    const uint32_t available = most - RTE_MIN(most, followers(tcp));
    const uint32_t length = RTE_MIN(size, available);
    if (length < size && length < tcp->send.mss + (uint32_t)RESOLUTION)
        return 0;

    /* ACKs free a segment or two at a time, so a probe waits for room if that idles little. */
    return has_room(tcp, length, cwnd_room) || length <= window / 2 ? length : 0;
}

bool mtu_probe_peek(const struct tcp *tcp, struct tcp_output *output, uint32_t length,
                    uint32_t cwnd_room, uint64_t now)
{
    if (!has_room(tcp, length, cwnd_room))
        return false;
    tcp_begin_output(tcp, output, OUTPUT_NEW, tcp->send.nxt, now);
    tcp_slice_payload(tcp, output, tcp->buffer.unsent, length);
    return true;
}

static void on_probe_lost(struct tcp *tcp, uint64_t now)
{
    struct mtu_search *mtu = &tcp->mtu;
    const uint16_t length = mtu->probe_length;

    mtu->probe_length = 0;
    if (length > mtu->high)
        return; /* ICMP has explained it. */
    mtu->losses =
        (uint8_t)(mtu->losses + (tcp->recovery.phase == RECOVERY_NONE ? ISOLATED_LOSS : 1));
    if (mtu->losses < LOSSES_TO_FAIL)
        return;
    start_search(mtu, (uint16_t)(length - 1));
    mtu->bisecting = true;
    end_search_if_close(tcp, now);
}

/*
 * A probe has failed once its first byte is retransmitted, and has succeeded if that is ACKed
 * first. A loss probe repeats only its end, and so decides nothing.
 */
void mtu_probe_on_send(struct tcp *tcp, const struct tcp_output *output, uint64_t now)
{
    struct mtu_search *mtu = &tcp->mtu;

    if (output->frames == 1 && output->payload_length > tcp->send.mss) {
        if (mtu->high == tcp->send.mss)
            start_search(mtu, tcp->send.max_mss);
        mtu->probe_seq = output->header.seq;
        mtu->probe_length = (uint16_t)output->payload_length;
        tcp->pools->counters.mtu_probes++;
    } else if (mtu->probe_length != 0 &&
               mtu->probe_seq - output->header.seq < output->payload_length) {
        on_probe_lost(tcp, now);
    }
}

bool mtu_probe_excuses_loss(struct tcp *tcp, const struct record *lost)
{
    const struct mtu_search *mtu = &tcp->mtu;
    const uint32_t end = mtu->probe_seq + mtu->probe_length;

    if (mtu->probe_length == 0 || (lost->flags & RECORD_RETRANSMITTED) ||
        lost->range.start != mtu->probe_seq || seq_after(lost->range.end, end))
        return false;

    /* Nor has a loss probe that repeated its end repaired any other loss. */
    if (seq_between(tcp->recovery.tlp_end_seq, end, end + tcp->fin_queued))
        tcp->recovery.tlp_outstanding = false;
    return true;
}

bool mtu_probe_excuses_dupacks(struct tcp *tcp)
{
    if (tcp->mtu.probe_length == 0 || tcp->mtu.probe_seq != tcp->send.una)
        return false;
    scoreboard_mark_head_lost(&tcp->board, tcp->pools, tcp->mtu.probe_length);
    tcp->recovery.just_recovered = true; /* The further dupacks are for the same loss. */
    return true;
}
