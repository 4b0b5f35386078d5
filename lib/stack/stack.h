/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of a stack, and the helpers that all its sockets use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include <coldwire/stack.h>

#include "base/clock.h"
#include "base/rx_budget.h"
#include "base/timer_wheel.h"
#include "ip/iface.h"
#include "ip/neighbour.h"
#include "port/tx_sched.h"
#include "socket/tcp_send_quota.h"
#include "socket/tcp_table.h"
#include "stack/steering.h"
#include "tcp/pools.h"

#define UDP_BUCKETS 256
#define PORT_COUNTERS 256

/* A socket's pending events, and its entry in the stack's ready list. */
struct event_source {
    void *cookie;
    uint32_t flags; /* Events not yet collected. It is on the ready list unless this is 0. */
    int32_t error;
    TAILQ_ENTRY(event_source) link;
};

struct cw_stack {
    struct cw_queue *queue;
    uint64_t now;              /* As of the latest stack_read_clock(). */
    uint32_t generation;       /* Changes whenever a dst entry may be out of date. Never 0. */
    bool rx_behind;            /* The latest poll may have left frames in the RX ring. */
    bool in_poll;              /* Inside cw_poll(), so `now` is fresh. */
    uint64_t clock_batch;      /* The queue's `tx_frames` when TCP last left a frame waiting. */
    struct wait_list deferred; /* Connections that transmit at the end of this poll or the next. */
    struct send_quota send_quota;
    TAILQ_HEAD(, event_source) ready;
    /* Once `ready` is delivered up to this entry, every woken UDP socket has had its event. */
    struct event_source *last_woken;
    struct cw_iface *iface;
    struct steering *steering;
    struct rx_budget rx_budget;
    struct tcp_pools tcp;
    struct table table;
    struct cw_stack_stats stats;
    struct cw_stack_config config;
    LIST_HEAD(, cw_tcp_listener) listeners;
    LIST_HEAD(, cw_tcp_listener) free_listeners;
    LIST_HEAD(, cw_udp) udp_sockets[UDP_BUCKETS];
    uint32_t port_counters[PORT_COUNTERS];
    uint64_t icmp_credit_time; /* For the rate limit on ICMP errors. */
    struct timer dst_timer;    /* Fires when a cache entry that a dst entry has copied expires. */
    struct timer report_timer; /* For IGMP and MLD. */
    struct lookups lookups;
    struct wheel wheel;
    LIST_ENTRY(cw_stack) telemetry_link;
};

static inline void stack_read_clock(struct cw_stack *stack)
{
    const uint64_t now = cw_port_now(stack->queue->port);

    /* A stack may move to a core whose TSC lags a little, and TCP's time must not go back. */
    stack->now = RTE_MAX(stack->now, now);
}

/*
 * TCP segments that wait for the same doorbell share one reading of the clock. Datagrams and raw
 * frames read none, so behind those alone the stack's time may be from before a long sleep.
 */
static inline void stack_read_clock_for_batch(struct cw_stack *stack)
{
    if (!stack->in_poll &&
        (stack->queue->waiting == 0 || stack->clock_batch != stack->queue->stats.tx_frames))
        stack_read_clock(stack);
}

/* Notes that a TCP segment now waits for the doorbell. */
static inline void stack_mark_batch(struct cw_stack *stack)
{
    stack->clock_batch = stack->queue->stats.tx_frames;
}

/* Makes every socket refresh its dst entry before it next sends. */
static inline void stack_invalidate_dsts(struct cw_stack *stack)
{
    if (++stack->generation == 0)
        stack->generation = 1;
}

/* The same at a later time. It is rounded up, so that expiries invalidate at most once a second. */
static inline void stack_invalidate_dsts_at(struct cw_stack *stack, uint64_t time)
{
    if (time < stack->dst_timer.deadline)
        timer_arm_by(&stack->wheel, &stack->dst_timer, RTE_ALIGN_MUL_CEIL(time, NS_PER_SECOND));
}

static inline void stack_raise_events(struct cw_stack *stack, struct event_source *source,
                                      uint32_t flags)
{
    if (source->flags == 0 && flags != 0)
        TAILQ_INSERT_TAIL(&stack->ready, source, link);
    source->flags |= flags;
}

/* The entry whose next pointer is at `link`, or NULL. TAILQ_PREV() breaks strict aliasing. */
static inline struct event_source *stack_event_holding(const struct cw_stack *stack,
                                                       struct event_source **link)
{
    return link == &stack->ready.tqh_first ? NULL
                                           : container_of(link, struct event_source, link.tqe_next);
}

static inline void stack_cancel_events(struct cw_stack *stack, struct event_source *source)
{
    if (unlikely(source == stack->last_woken))
        stack->last_woken = stack_event_holding(stack, source->link.tqe_prev);
    if (source->flags != 0)
        TAILQ_REMOVE(&stack->ready, source, link);
    source->flags = 0;
}

/* How every sending call of the application ends. */
static inline void stack_end_send(struct cw_stack *stack, int flags)
{
    queue_doorbell_if_due(stack->queue);
    if (unlikely(flags & CW_MSG_FLUSH))
        cw_queue_flush(stack->queue);
}

/* Sends a message to every other stack of the interface. */
static inline void stack_broadcast(struct cw_stack *stack, const struct message *message)
{
    stack->stats.news_lost += steering_broadcast(stack->iface, stack->steering, message);
}

/*
 * Allocates zeroed memory on the port's NUMA node, to be freed with rte_free(). On failure it
 * returns NULL, with a message that names `what`.
 */
void *stack_allocate(const struct cw_port *port, size_t size, const char *what);
