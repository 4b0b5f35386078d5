/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of the TX scheduler and of the senders that it serves. tx_sched.h has the calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/timer_wheel.h"
#include "base/waitq.h"
#include "port/tx_limit.h"

enum tx_source_kind {
    TX_PULL,        /* TCP: it has its data, and posts when the scheduler calls it. */
    TX_PUSH_FRAMES, /* UDP and copied frames: the application retries. It needs frame buffers. */
    TX_PUSH_MBUFS,  /* Likewise, but with the application's own mbufs. */
};

/* Something that sends on a queue: a connection, a UDP socket, or the queue's raw sends. */
struct tx_source {
    union {
        struct waiter waiter;
        struct timer timer; /* While `timed`. */
    };
    /* Called when it may send again. A TX_PULL source posts; the others tell the application. */
    void (*resume)(struct tx_source *source);
    int32_t credit;      /* The bytes left of its quantum: the deficit counter of DRR. */
    uint32_t quantum_at; /* The low bits of the queue's `bytes_posted` at its latest quantum. */
    uint32_t woken_in;   /* From its wake-up until its next send, the last `epoch` of its room. */
    uint8_t kind;
    bool timed;
};

struct tx_sched {
    /* A TX_PULL source whose frames count as waiting for the doorbell, but are not posted yet. */
    struct tx_source *corked;
    uint32_t corked_frames;
    bool throttled;            /* Some source waits on one of the three lists, or is woken. */
    bool events_left;          /* The last poll could not deliver a woken source's event. */
    uint32_t woken;            /* Woken push sources that have yet to send. Each has room kept. */
    uint32_t woken_late;       /* Those of them that were woken since the last poll. */
    uint32_t epoch;            /* Advances with each poll. It is always odd, so it is never 0. */
    struct tx_source *serving; /* The source whose `resume` is running. */
    struct wait_list priority; /* Sources with credit left, or with an urgent packet. */
    struct wait_list round;    /* Sources that wait for a new quantum. */
    struct wait_list starved;  /* Sources with credit left, but without a frame buffer. */
    uint32_t control_reserve;  /* Descriptors that are kept for control frames, */
    uint32_t control_borrowed; /* and how many of those are in use. */
    struct tx_source raw;
    struct tx_limit limit;
    struct wheel timed;
};

/*
 * The descriptors that not even an urgent packet or a control frame may take: for each woken
 * source, those of one datagram with a context descriptor and a zero-copy slice.
 */
static inline uint32_t tx_sched_promised(const struct tx_sched *sched)
{
    return 3 * sched->woken;
}
