/* SPDX-License-Identifier: BSD-3-Clause */
/* The transmission control block (TCB). Only lib/tcp reads or writes its fields. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "tcp/autotune.h"
#include "tcp/congestion/congestion.h"
#include "tcp/congestion/prr.h"
#include "tcp/mtu_probe.h"
#include "tcp/pools.h"
#include "tcp/receive_queue.h"
#include "tcp/rtt.h"
#include "tcp/scoreboard.h"
#include "tcp/segment.h"
#include "tcp/send_buffer.h"

enum tcp_state {
    TCP_STATE_CLOSED,
    TCP_STATE_SYN_SENT,
    TCP_STATE_SYN_RECEIVED,
    TCP_STATE_ESTABLISHED,
    TCP_STATE_CLOSE_WAIT,
    TCP_STATE_FIN_WAIT_1,
    TCP_STATE_CLOSING,
    TCP_STATE_LAST_ACK,
    TCP_STATE_FIN_WAIT_2,
    TCP_STATE_TIME_WAIT,
};

/* Work for tcp_peek(), besides new data and ranges that the scoreboard marks lost. */
enum tcp_pending {
    PENDING_ACK = 1 << 0,      /* An ACK, which may ride on data. */
    PENDING_PURE_ACK = 1 << 1, /* An ACK without data: a dupack, or SACK blocks. */
    PENDING_SYN = 1 << 2,
    PENDING_RST = 1 << 3,
    PENDING_WINDOW_PROBE = 1 << 4, /* A window or keepalive probe. */
    PENDING_LOSS_PROBE = 1 << 5,   /* A tail loss probe (RFC 8985, 7). */
    PENDING_RETRANSMIT = 1 << 6,   /* One retransmission, regardless of cwnd. */
    PENDING_SWS_OVERRIDE = 1 << 7, /* Send even into a small window. */
    PENDING_MORE = 1 << 8,         /* MSG_MORE: hold back a partial segment. */
};

/* A connection with any of these sends through the general path. */
enum send_feature {
    SEND_PACED = 1 << 0,
    SEND_ECN = 1 << 1,
};

struct tcp_sender {
    uint32_t una;        /* SND.UNA */
    uint32_t nxt;        /* SND.NXT. A retransmission does not move it back. */
    uint32_t end;        /* After the last byte appended; where the FIN goes. */
    uint32_t window_end; /* SND.UNA + SND.WND */
    uint32_t wl1;        /* SND.WL1 */
    uint32_t max_window;
    uint16_t mss;     /* Payload in a full segment. */
    uint16_t max_mss; /* The most that path MTU probing may raise it to. */
    uint8_t window_shift;
    bool tso;
    uint8_t features;  /* A mask of send_feature. */
    uint8_t ack_flags; /* TCP_ACK, with TCP_ECE while a CE mark is echoed. */
};

/* Rates are in bytes of payload per nanosecond, and INFINITY is no limit. */
struct pacer {
    uint64_t next_send; /* When the next burst may start. */
    float rate;
    float max_rate;
    uint32_t burst_left; /* Bytes that may still join the latest burst. */
    uint16_t late_at;    /* When a burst last started late, in timestamp ticks modulo 2^16. */
    bool enabled;        /* Whether a window-based algorithm is paced. */
    bool waiting;        /* Data was held back until `next_send`. */
};

struct tcp_receiver {
    uint32_t nxt;               /* RCV.NXT */
    uint32_t last_ack_sent;     /* Last.ACK.sent (RFC 7323, 4.3) */
    uint16_t advertised_window; /* `window` as last sent. */
    uint16_t window;            /* RCV.WND >> `window_shift`, for the next header. */
    uint32_t ts_recent;         /* TS.Recent */
    uint32_t window_end;        /* The highest right edge of the window so far. */
    uint32_t limit;
    uint32_t reader_space; /* The buffer that reads have earned, for when mbufs are short. */
    struct receive_autotune autotune;
    uint32_t fin_seq;
    uint16_t link_mss;
    uint8_t window_shift;
    uint8_t pure_acks; /* How many ACKs PENDING_PURE_ACK is to send. */
    bool fin_seen;     /* A FIN arrived at `fin_seq`, perhaps out of order. */
    bool fin_reached;  /* RCV.NXT is past the FIN. */
    bool reader_waits;
    bool is_autotuned;     /* The buffer may grow beyond `limit`. */
    bool drained_in_round; /* A read has emptied it since `autotune.round_start`. */
    bool window_shrunk;    /* `window` is 0, although `window_end` is ahead. */
    uint8_t extra_events;  /* As in `struct cw_tcp_config`. */
    uint8_t sack_count;
    struct seq_range sacks[TCP_MAX_SACKS]; /* The most recently changed first. */
    struct seq_range dsack;                /* The D-SACK block to send, or empty. */
};

enum recovery_phase {
    RECOVERY_NONE,
    RECOVERY_FAST,
    RECOVERY_TIMEOUT,
};

/* Which evidence can still show that a recovery was spurious (RFC 3522, RFC 3708). */
enum undo_state {
    UNDO_IMPOSSIBLE,
    UNDO_NO_RETRANSMIT_YET,
    UNDO_BY_TIMESTAMP_OR_DSACK,
    UNDO_BY_DSACK,
};

struct tcp_recovery {
    uint8_t phase;
    uint8_t undo;
    uint8_t timeouts;      /* The back-off count of the RTO. */
    uint8_t probes;        /* The back-off count of the loss probe timer. */
    uint32_t end;          /* RecoveryPoint (RFC 6675). */
    uint32_t rack_fack;    /* RACK.fack */
    uint32_t rack_end_seq; /* RACK.end_seq */
    uint64_t rack_xmit_ts; /* RACK.xmit_ts */
    uint64_t rack_rtt;     /* RACK.rtt */
    uint64_t reduced_at;   /* When the latest recovery lowered ssthresh or cwnd. */
    uint64_t repaid_at;    /* `bytes_acked` at which no retransmission is recent any more. */
    struct prr prr;        /* In RECOVERY_FAST, or while `in_cwr`. */
    uint32_t cwr_end;      /* SND.NXT at the latest reduction. ECE is ignored up to there. */
    uint32_t tlp_end_seq;  /* TLP.end_seq, while `tlp_outstanding`. */
    uint32_t dsack_round_end;
    uint32_t undo_start; /* SND.UNA when the recovery began. */
    uint32_t undo_bytes; /* Retransmitted in it, and not yet D-SACKed. */
    uint32_t undo_timestamp;
    uint32_t dupacks;      /* Without SACK: segments thought to have left the network. */
    uint8_t reo_wnd_steps; /* RACK.reo_wnd_mult - 1 */
    uint8_t reo_wnd_persist;
    bool in_cwr;  /* cwnd is coming down after an ECE, with nothing lost. */
    bool cwr_due; /* The next new data has the CWR flag. */
    bool reordering_seen;
    bool dsack_seen;
    bool in_dsack_round;
    bool tlp_outstanding; /* A loss probe was a retransmission (TLP.is_retrans). */
    bool just_recovered;  /* Nothing beyond `end` is acknowledged yet. */
};

/* Most timers store their start and not their expiry, so the fast path only stores `now`. */
struct tcp_times {
    uint64_t last_activity; /* The latest send or new ACK; for loss probes. */
    uint64_t rto_start;     /* For the RTO and the persist timer. */
    uint64_t last_progress; /* For the user time-out and TIME-WAIT. */
    uint64_t last_rcv;      /* When the latest acceptable segment arrived. */
    uint64_t keepalive_at;  /* The next probe, if `keepalives` is not 0. */
    uint64_t reorder_at;    /* RACK's reordering timer, or CW_NEVER. */
    uint64_t ack_at;        /* The delayed ACK timer. */
    uint64_t push_at;       /* While PENDING_MORE. */
    uint64_t challenge_at;  /* The earliest for the next challenge ACK. */
    uint64_t user_timeout;
    uint64_t keepalive_idle;
};

/* As in `struct cw_tcp_info`. These are the rarer events, so 32 bits do; they stop at the top. */
struct tcp_loss_counts {
    uint32_t timeouts;
    uint32_t loss_probes;
    uint32_t recoveries;
    uint32_t timeout_retransmits;
    uint32_t probe_retransmits;
    uint32_t ce_marks;
    uint32_t ecn_reductions;
};

struct tcp {
    struct tcp_pools *pools;
    uint64_t deadline;
    uint8_t state;
    uint8_t options; /* The tcp_option bits offered, and later those agreed. */
    uint8_t events;
    bool fin_queued;
    uint16_t pending;
    int16_t error;
    uint16_t local_port;
    uint16_t remote_port;
    uint32_t timestamp_offset;
    struct tcp_sender send;
    struct send_autotune send_autotune;
    struct send_buffer buffer;
    struct scoreboard board;
    struct congestion cc;
    struct tcp_receiver receive;
    uint32_t bytes_discarded; /* Accepted, but unacknowledged when the connection ended. */
    struct tcp_times times;
    struct rtt rtt;
    struct tcp_recovery recovery;
    struct pacer pacer;
    struct receive_queue queue;
    uint64_t bytes_acked;
    uint64_t bytes_received;
    uint64_t retransmits;
    struct tcp_loss_counts counts;
    struct mtu_search mtu;
    int16_t soft_error;
    uint8_t window_probes;
    uint8_t keepalives;
    bool passive;
    bool orphaned;
    bool awaits_window; /* See tcp_await_window(). */
    bool syn_retransmitted;
    bool has_default_timeout : 1;
    bool read_shut : 1;    /* See tcp_shutdown_read(). */
    uint8_t offered_shift; /* The window scale in our SYN. */
    uint16_t default_mss;
};

static inline uint32_t tcp_flight(const struct tcp *tcp)
{
    return tcp->send.nxt - tcp->send.una;
}

static inline bool tcp_has_ecn(const struct tcp *tcp)
{
    return tcp->send.features & SEND_ECN;
}

static inline bool tcp_mss_is_reduced(const struct tcp *tcp)
{
    return unlikely(tcp->send.mss < tcp->send.max_mss);
}

/* Whether the handshake is done and the application has not ended its stream. */
static inline bool tcp_is_open(const struct tcp *tcp)
{
    return tcp->state == TCP_STATE_ESTABLISHED || tcp->state == TCP_STATE_CLOSE_WAIT;
}

/* One tick in 2^20 ns is within what RFC 7323, 5.4, allows, and needs no division. */
#define TCP_TICK_SHIFT 20

static inline uint32_t tcp_timestamp(const struct tcp *tcp, uint64_t now)
{
    return (uint32_t)(now >> TCP_TICK_SHIFT) + tcp->timestamp_offset;
}
