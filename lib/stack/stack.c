/* SPDX-License-Identifier: BSD-3-Clause */
#include "stack/stack.h"

#include <errno.h>

#include <rte_malloc.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/sized.h"
#include "socket/tcp_listen.h"
#include "socket/tcp_socket.h"
#include "socket/tracker.h"
#include "socket/udp_socket.h"
#include "stack/rx_demux.h"
#include "stack/telemetry.h"

#define DEFAULT_MAX_CONNECTIONS 1024
#define MAX_CONNECTIONS (1 << 24)
#define DEFAULT_FIRST_PORT 49152
/* The receive budget of a queue that has no RX ring to derive it from. */
#define DEFAULT_RX_MBUFS 1024
#define MAX_RX_MBUFS (1 << 24)
/* Bounds the length of a poll when many connections time out together. */
#define TIMERS_PER_POLL 256

void *stack_allocate(const struct cw_port *port, size_t size, const char *what)
{
    void *memory = rte_zmalloc_socket(NULL, size, 0, port->info.numa_node);

    if (memory == NULL)
        set_last_error("no DPDK memory for %s (%zu bytes): give the EAL more (-m)", what, size);
    return memory;
}

static int complete_config(struct cw_stack_config *config, const struct cw_queue *queue)
{
    if (config->max_connections == 0)
        config->max_connections = DEFAULT_MAX_CONNECTIONS;
    if (config->first_port == 0)
        config->first_port = DEFAULT_FIRST_PORT;
    if (config->last_port == 0)
        config->last_port = UINT16_MAX;
    if (config->rx_mbufs == 0)
        config->rx_mbufs = queue->rx_spare != 0 ? queue->rx_spare : DEFAULT_RX_MBUFS;

    const uint32_t most_mbufs = queue->rx_spare != 0 ? queue->rx_spare : MAX_RX_MBUFS;
    if (config->max_connections > MAX_CONNECTIONS)
        return FAIL(EINVAL, "max_connections is %u, above the limit of %d", config->max_connections,
                    MAX_CONNECTIONS);
    if (config->first_port > config->last_port)
        return FAIL(EINVAL, "first_port (%u) is above last_port (%u)", config->first_port,
                    config->last_port);
    if (config->rx_mbufs > most_mbufs)
        return FAIL(EINVAL, "rx_mbufs is %u, but the queue can spare %u: raise rx_buffers",
                    config->rx_mbufs, most_mbufs);
    return 0;
}

static void expire_dsts(struct timer *timer)
{
    stack_invalidate_dsts(container_of(timer, struct cw_stack, dst_timer));
}

static int set_up(struct cw_stack *stack)
{
    const struct cw_stack_config *config = &stack->config;
    const struct cw_port *port = stack->queue->port;
    const uint64_t secret = iface_secret_of(stack->iface, SECRET_TABLES, &(struct flow){0});

    stack->generation = 1;
    stack_read_clock(stack);
    stack->clock_batch = UINT64_MAX;
    TAILQ_INIT(&stack->deferred);
    send_quota_init(&stack->send_quota);
    TAILQ_INIT(&stack->ready);
    wheel_init(&stack->wheel);
    timer_init(&stack->dst_timer, expire_dsts);
    timer_init(&stack->report_timer, groups_on_timer);

    int status = lookups_init(stack);
    if (status == 0)
        status = table_init(&stack->table, port, config->max_connections, secret);
    if (status < 0)
        return status;
    rx_budget_init(&stack->rx_budget, config->rx_mbufs);
    return tcp_pools_init(&stack->tcp, config->max_connections, port->config.send_memory,
                          &stack->rx_budget, port->info.numa_node);
}

static void free_stack(struct cw_stack *stack)
{
    tcp_pools_fini(&stack->tcp);
    table_fini(&stack->table);
    lookups_fini(&stack->lookups);
    rte_free(stack);
}

int cw_stack_open(struct cw_iface *iface, struct cw_queue *queue,
                  const struct cw_stack_config *config, struct cw_stack **stack)
{
    struct cw_stack_config settings;

    *stack = NULL;
    if (queue == NULL || queue->port != iface->port)
        return FAIL(EINVAL, "the queue is not one of the interface's port");
    int status = sized_import(&settings, sizeof settings, config);
    if (status == 0)
        status = complete_config(&settings, queue);
    if (status < 0)
        return status;

    struct cw_stack *fresh = stack_allocate(queue->port, sizeof *fresh, "a stack");
    if (fresh == NULL)
        return -ENOMEM;
    fresh->queue = queue;
    fresh->iface = iface;
    fresh->steering = &iface->steering[queue->index];
    fresh->config = settings;
    status = set_up(fresh);
    if (status == 0 && !steering_attach(fresh->steering, settings.first_port, settings.last_port))
        status = FAIL(EBUSY, "queue %u already has a stack", queue->index);
    if (status < 0) {
        free_stack(fresh);
        return status;
    }
    tx_reserve_for_control(queue, true);
    stack_enlist(fresh);
    *stack = fresh;
    return 0;
}

static int collect_events(struct cw_stack *stack, uint8_t *events, size_t size, uint32_t count)
{
    uint32_t stored = 0;

    for (; stored < count && !TAILQ_EMPTY(&stack->ready); stored++, events += size) {
        struct event_source *source = TAILQ_FIRST(&stack->ready);
        const struct cw_event event = {source->cookie, source->flags, source->error};

        memcpy(events, &event, sizeof event);
        if (size > sizeof event)
            memset(events + sizeof event, 0, size - sizeof event);
        stack_cancel_events(stack, source);
    }
    /* Keep a UDP socket's TX ring room until its event is delivered, if events are taken. */
    if (unlikely(stack->last_woken != NULL) && count > 0)
        stack->queue->sched.events_left = true;
    return (int)stored;
}

static_assert(sizeof(struct cw_event) == 16,
              "once it grows, cw_poll() must accept and fill the events of older callers");

int cw_poll(struct cw_stack *stack, struct cw_event *events, size_t event_size, uint32_t count)
{
    if (unlikely(count > 0 && event_size < sizeof *events))
        return -EINVAL;

    stack_read_clock(stack);
    stack->in_poll = true;
    queue_uncork(stack->queue);
    if (unlikely(mailbox_has_message(&stack->steering->mailbox)))
        input_from_mailbox(stack);
    input_from_queue(stack);
    if (stack->now >= stack->wheel.earliest)
        wheel_run(&stack->wheel, stack->now, TIMERS_PER_POLL);
    if (!TAILQ_EMPTY(&stack->deferred))
        connections_transmit_deferred(stack);
    stack->in_poll = false;
    cw_queue_poll(stack->queue);
    if (send_quota_has_work(&stack->send_quota))
        send_quota_serve(stack);
    return collect_events(stack, (uint8_t *)events, event_size, count);
}

uint64_t cw_stack_deadline(const struct cw_stack *stack)
{
    if (!TAILQ_EMPTY(&stack->ready) || !TAILQ_EMPTY(&stack->deferred) || stack->rx_behind ||
        mailbox_has_message(&stack->steering->mailbox))
        return stack->now;

    const uint64_t for_writers = send_quota_deadline(stack);
    const uint64_t for_queue = cw_queue_deadline(stack->queue);
    const uint64_t for_sending = RTE_MIN(for_writers, for_queue);
    return RTE_MIN(for_sending, stack->wheel.earliest);
}

int cw_stack_drain(struct cw_stack *stack)
{
    stack_read_clock(stack);
    queue_uncork(stack->queue);
    connections_transmit_deferred(stack);

    const int status = cw_queue_drain(stack->queue);
    return stack->tcp.send_holders > 0 || stack->tcp.unacked_fins > 0 ? -EAGAIN : status;
}

static uint64_t stack_deadline(const void *stack)
{
    return cw_stack_deadline(stack);
}

uint64_t cw_stack_arm(struct cw_stack *stack)
{
    return queue_arm(stack->queue, stack_deadline, stack);
}

int cw_stack_wait(struct cw_stack *stack, uint64_t deadline)
{
    return queue_sleep(stack->queue, stack_deadline, stack, deadline);
}

int cw_stack_get_stats(const struct cw_stack *stack, struct cw_stack_stats *stats)
{
    struct cw_stack_stats totals = stack->stats;

    totals.connections = stack->table.in_use;
    totals.retransmits = stack->tcp.counters.retransmits;
    totals.timeouts = stack->tcp.counters.timeouts;
    totals.loss_probes = stack->tcp.counters.loss_probes;
    totals.fast_recoveries = stack->tcp.counters.recoveries;
    totals.fast_retransmits = stack->tcp.counters.fast_retransmits;
    totals.timeout_retransmits = stack->tcp.counters.timeout_retransmits;
    totals.probe_retransmits = stack->tcp.counters.probe_retransmits;
    totals.ce_marks = stack->tcp.counters.ce_marks;
    totals.ecn_reductions = stack->tcp.counters.ecn_reductions;
    totals.bytes_discarded = stack->tcp.counters.bytes_discarded;
    totals.mtu_probes = stack->tcp.counters.mtu_probes;
    totals.mtu_black_holes = stack->tcp.counters.mtu_black_holes;
    totals.rx_no_room += stack->tcp.counters.rx_no_room;
    totals.rx_rejected += stack->tcp.counters.rx_rejected;
    return sized_export(stats, &totals, sizeof totals);
}

void cw_stack_close(struct cw_stack *stack)
{
    if (stack == NULL || fork_check_owner() < 0)
        return;

    stack_delist(stack);
    stack_read_clock(stack);
    connections_close_all(stack);
    listeners_close_all(stack);
    udp_close_all(stack);
    trackers_detach_all(stack);
    groups_flush(stack);
    cw_queue_flush(stack->queue);
    tx_reserve_for_control(stack->queue, false);
    steering_detach(stack->steering);
    free_stack(stack);
}
