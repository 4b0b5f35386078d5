/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue's set-up, its completions, and the public calls that flush and poll it. */
#include "port/queue.h"

#include <errno.h>

#include <rte_malloc.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/sized.h"
#include "port/loan.h"
#include "port/nap.h"
#include "port/tx_sched.h"

/* A DPDK driver may hold a loan for as long as its ACK takes, so this is checked less often. */
#define LOAN_CHECK_NS (250 * NS_PER_US)

int queue_init(struct cw_queue *queue, struct cw_port *port, uint32_t index,
               const struct queue_ops *ops, struct ring_limits limits)
{
    const struct cw_port_config *config = &port->config;
    const uint32_t frame_room = RTE_CACHE_LINE_ROUNDUP(FRAME_PAYLOAD_OFFSET + port_max_frame(port));
    const int socket = port->info.numa_node;

    *queue = (struct cw_queue){
        .ops = *ops,
        .room = limits.descriptors,
        .capacity = limits.descriptors,
        .flush_thresh = config->flush_thresh,
        .min_frame = limits.min_frame,
        .max_frame = port_max_frame(port),
        .offloads = port->info.offloads,
        .stream = copy_best_kernel()->stream,
        .port = port,
        .index = index,
    };
    port->queues[index] = queue;
    tx_sched_init(queue);

    int status =
        pool_init(&queue->headers, TX_BUF_HEADER, config->tx_ring, HEADER_BUFFER_SIZE, socket);
    if (status == 0)
        status = pool_init(&queue->frames, TX_BUF_FRAME, config->frame_buffers, frame_room, socket);
    if (status == 0)
        status =
            extent_pool_init(&queue->send_pool, config->send_memory, limits.max_segment, socket);
    return status < 0 ? status : cw_queue_set_copy_mode(queue, config->copy_mode);
}

void queue_fini(struct cw_queue *queue)
{
    while (!LIST_EMPTY(&queue->lenders)) {
        struct lender *lender = LIST_FIRST(&queue->lenders);

        lender_fini(lender);
        rte_free(lender);
    }
    pool_fini(&queue->headers);
    pool_fini(&queue->frames);
    extent_pool_fini(&queue->send_pool);
}

void queue_completed(struct cw_queue *queue, uint32_t descriptors, uint64_t bytes)
{
    queue->room += descriptors;
    queue->reclaimed += descriptors;
    queue->bytes_completed += bytes;
    queue_update_stop(queue);
    if (queue->room == queue->capacity && !queue->sched.throttled)
        queue->sched.limit.measured = false;

    /* Free descriptors refill the reserve for control frames first. */
    if (unlikely(queue->sched.control_borrowed != 0)) {
        const uint32_t promised = tx_sched_promised(&queue->sched);
        const uint32_t spare = queue->room - RTE_MIN(queue->room, promised);
        const uint32_t returned = RTE_MIN(queue->sched.control_borrowed, spare);

        queue->sched.control_borrowed -= returned;
        queue->capacity -= returned;
        queue->room -= returned;
    }
}

void queue_on_pool_empty(struct cw_queue *queue)
{
    queue->stats.pool_empty++;
    queue_publish(queue, CW_DOORBELL_POOL_EMPTY);
}

void cw_queue_flush(struct cw_queue *queue)
{
    if (unlikely(tx_sched_has_work(queue)))
        tx_sched_run(queue, false);
    queue_doorbell(queue, CW_DOORBELL_FLUSH);
}

/* The delay runs from the first poll that finds frames waiting, so sends never read the clock. */
static bool may_hold_frames(struct cw_queue *queue)
{
    const uint64_t delay = queue->port->config.flush_delay_ns;
    if (delay == 0)
        return false;

    const uint64_t now = cw_port_now(queue->port);
    if (queue->hold_until == 0)
        queue->hold_until = now + delay;
    return now < queue->hold_until;
}

void cw_queue_poll(struct cw_queue *queue)
{
    if (unlikely(tx_sched_has_work(queue)))
        tx_sched_run(queue, true);
    if (queue->waiting != 0 && !may_hold_frames(queue))
        queue_doorbell(queue, CW_DOORBELL_POLL);
    queue_reclaim(queue);
    if (unlikely(queue->choosing))
        queue_meter_poll(queue);
}

int cw_queue_drain(struct cw_queue *queue)
{
    if (unlikely(tx_sched_has_work(queue)))
        tx_sched_run(queue, true);
    queue_doorbell(queue, CW_DOORBELL_FLUSH);
    queue->draining = true;
    queue_reclaim(queue);
    queue->draining = false;
    if (queue->room != queue->capacity || queue->loans_in_driver != 0)
        return -EAGAIN;

    /* After a reset that has failed, the sources would wait for ever. */
    return tx_sched_has_waiters(queue) && !queue->halted ? -EAGAIN : 0;
}

/* When to look for the completions that release the memory of zero-copy sends. */
static uint64_t loans_deadline(const struct cw_queue *queue)
{
    if (!LIST_EMPTY(&queue->lenders) && queue->room != queue->capacity)
        return cw_port_now(queue->port) + COMPLETION_CHECK_NS;
    return queue->loans_in_driver != 0 ? cw_port_now(queue->port) + LOAN_CHECK_NS : CW_NEVER;
}

/*
 * A reset may keep failing, and a DPDK driver refuses frames for as long as its link is down. So a
 * queue that sleeps tries less often the longer nothing has moved.
 */
static uint64_t retry_deadline(const struct cw_queue *queue)
{
    const struct queue_wait *wait = &queue->wait;
    const uint64_t now = cw_port_now(queue->port);

    if (!wait->has_fds || wait->activity != cw_queue_activity(queue) || now < wait->active_at)
        return now;
    return now + nap_length(now - wait->active_at);
}

uint64_t cw_queue_deadline(const struct cw_queue *queue)
{
    if (queue->halted || queue->needs_poll)
        return retry_deadline(queue);

    const uint64_t for_loans = loans_deadline(queue);
    const uint64_t for_sched = tx_sched_deadline(queue);
    const uint64_t for_sources = RTE_MIN(for_sched, for_loans);
    if (queue->waiting == 0)
        return for_sources;

    const uint64_t for_frames =
        queue->hold_until != 0 ? queue->hold_until : cw_port_now(queue->port);
    return RTE_MIN(for_sources, for_frames);
}

uint32_t cw_queue_receive(struct cw_queue *queue, struct rte_mbuf **mbufs, uint32_t count)
{
    uint32_t received;

    if (unlikely(queue->wait.early_count != 0))
        received = queue_take_early(queue, mbufs, count);
    else
        received = queue->ops.receive(queue, mbufs, count);
    queue->stats.rx_frames += received;
    return received;
}

uint64_t cw_queue_activity(const struct cw_queue *queue)
{
    /* Frames count once when posted and again at their doorbell, so that neither goes unseen. */
    return 2 * queue->stats.tx_frames + queue->waiting + queue->stats.rx_frames + queue->reclaimed;
}

int cw_queue_set_flush_thresh(struct cw_queue *queue, uint32_t frames)
{
    const uint32_t ring = queue->port->config.tx_ring;

    if (frames == 0 || frames >= ring)
        return FAIL(EINVAL, "flush_thresh is %u: it must be from 1 to %u", frames, ring - 1);
    queue->flush_thresh = frames;
    queue_doorbell_if_due(queue);
    return 0;
}

int cw_queue_get_stats(const struct cw_queue *queue, struct cw_queue_stats *stats)
{
    struct cw_queue_stats ours = queue->stats;

    for (uint32_t cause = 0; cause < CW_DOORBELL_CAUSES; cause++)
        ours.doorbells += ours.doorbells_by_cause[cause];
    return sized_export(stats, &ours, sizeof ours);
}
