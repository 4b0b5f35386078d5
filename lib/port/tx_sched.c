/* SPDX-License-Identifier: BSD-3-Clause */
#include "port/tx_sched.h"

/* Just under the largest TSO send, so that a quantum takes one packet. */
#define MAX_QUANTUM (60 * 1024)
#define QUANTA_IN_LIMIT 4
#define MIN_LIMIT_FRAMES 16U
/* A sender that refills the ring a few frames at a time pays for a fence each time. */
#define MIN_BATCH 32U
#define MIN_CONTROL_RESERVE 4U
#define RING_PER_CONTROL_RESERVE 32
#define TIMED_SOURCES_PER_POLL 256
#define EPOCH_STEP 2

static void resume_nothing(struct tx_source *source __rte_unused)
{
}

void tx_source_init(const struct cw_queue *queue, struct tx_source *source,
                    enum tx_source_kind kind, void (*resume)(struct tx_source *source))
{
    *source = (struct tx_source){
        .resume = resume,
        .credit = (int32_t)queue->max_frame,
        .quantum_at = (uint32_t)queue->bytes_posted,
        .kind = (uint8_t)kind,
    };
}

void tx_sched_init(struct cw_queue *queue)
{
    struct tx_sched *sched = &queue->sched;

    TAILQ_INIT(&sched->priority);
    TAILQ_INIT(&sched->round);
    TAILQ_INIT(&sched->starved);
    sched->epoch = 1;
    tx_source_init(queue, &sched->raw, TX_PUSH_MBUFS, resume_nothing);
    tx_limit_init(&sched->limit);
    wheel_init(&sched->timed);
    queue_update_stop(queue);
}

static void stop_timer(struct tx_source *source)
{
    if (!source->timed)
        return;
    timer_cancel(&source->timer);
    source->timed = false;
    source->waiter = (struct waiter){0};
}

void tx_source_cancel(struct cw_queue *queue, struct tx_source *source)
{
    queue_cancel_cork(queue, source);
    stop_timer(source);
    wait_cancel(&source->waiter);
}

static void resume_on_time(struct timer *timer)
{
    struct tx_source *source = container_of(timer, struct tx_source, timer);

    stop_timer(source);
    source->resume(source);
}

void tx_source_resume_at(struct cw_queue *queue, struct tx_source *source, uint64_t time)
{
    tx_source_cancel(queue, source);
    source->timed = true;
    timer_init(&source->timer, resume_on_time);
    timer_arm(&queue->sched.timed, &source->timer, time);
}

static uint64_t bytes_in_ring(const struct cw_queue *queue)
{
    return queue->bytes_posted - queue->bytes_completed;
}

/* The ring must hold one doorbell's frames while the NIC sends another's. */
static uint64_t limit_floor(const struct cw_queue *queue)
{
    return (uint64_t)RTE_MAX(2 * queue->flush_thresh, MIN_LIMIT_FRAMES) * queue->max_frame;
}

static uint32_t quantum(const struct cw_queue *queue)
{
    return (uint32_t)RTE_MIN(queue->sched.limit.bytes / QUANTA_IN_LIMIT, (uint64_t)MAX_QUANTUM);
}

/* The descriptors that make it worth serving a source. */
static uint32_t batch(const struct cw_queue *queue)
{
    const uint32_t wanted = RTE_MAX(DESCRIPTORS_FOR(1) * queue->flush_thresh, MIN_BATCH);

    return RTE_MIN(wanted, queue->capacity / 2);
}

/* Whether the ring has a batch and a quantum for each of so many sources. */
static bool has_room_for(const struct cw_queue *queue, uint32_t sources)
{
    return !queue->halted && queue->room >= sources * batch(queue) &&
           bytes_in_ring(queue) + (uint64_t)sources * quantum(queue) <= queue->sched.limit.bytes;
}

/* Likewise for frame buffers. A DPDK driver may keep half of them for as long as it likes. */
static bool has_frames_for(const struct cw_queue *queue, uint32_t sources)
{
    return queue->frames.available >= sources * RTE_MIN(batch(queue), (queue->frames.size + 1) / 2);
}

static void update_throttled(struct cw_queue *queue)
{
    const bool throttled = tx_sched_has_waiters(queue) || queue->sched.woken != 0;

    if (throttled && !queue->sched.throttled)
        tx_limit_start(&queue->sched.limit, queue->bytes_completed, cw_port_now(queue->port));
    queue->sched.throttled = throttled;
    queue_update_stop(queue);
}

static struct tx_source *first_source(const struct wait_list *list)
{
    return TAILQ_EMPTY(list) ? NULL : container_of(TAILQ_FIRST(list), struct tx_source, waiter);
}

static struct tx_source *next_source(const struct cw_queue *queue, uint32_t woken)
{
    const struct tx_sched *sched = &queue->sched;

    if (!TAILQ_EMPTY(&sched->starved) && has_frames_for(queue, woken + 1))
        return first_source(&sched->starved);
    return first_source(TAILQ_EMPTY(&sched->priority) ? &sched->round : &sched->priority);
}

static void give_quantum(struct cw_queue *queue, struct tx_source *source)
{
    source->credit += (int32_t)quantum(queue);
    source->quantum_at = (uint32_t)queue->bytes_posted;
}

static uint32_t bytes_since_quantum(const struct cw_queue *queue, const struct tx_source *source)
{
    return (uint32_t)queue->bytes_posted - source->quantum_at;
}

/*
 * Whether a source would have had a quantum by now, had it been waiting for one. It may have sent
 * too little to need one, or an urgent packet may have taken it out of the round.
 */
static bool is_owed_quantum(const struct cw_queue *queue, const struct tx_source *source)
{
    const struct tx_sched *sched = &queue->sched;
    const struct tx_source *next = first_source(&sched->round);
    const uint32_t age = bytes_since_quantum(queue, source);

    if (next != NULL)
        return age > bytes_since_quantum(queue, next);
    return !tx_sched_has_waiters(queue) && age > sched->limit.bytes;
}

/*
 * Room is kept for a woken source until the poll after the one that delivers its event. That is one
 * poll more if a flush or a send woke it.
 */
static void keep_room(struct tx_sched *sched, struct tx_source *source, bool in_poll)
{
    sched->woken++;
    sched->woken_late += !in_poll;
    source->woken_in = sched->epoch + (in_poll ? 0 : EPOCH_STEP);
}

static void expire_kept_room(struct tx_sched *sched)
{
    sched->woken = sched->woken_late;
    sched->woken_late = 0;
    sched->epoch += EPOCH_STEP;
}

static void serve(struct cw_queue *queue, struct tx_source *source, bool in_poll)
{
    struct tx_sched *sched = &queue->sched;
    const bool needs_quantum = source->waiter.list == &sched->round;

    wait_cancel(&source->waiter);
    if (needs_quantum)
        give_quantum(queue, source);
    if (needs_quantum && source->credit <= 0) {
        wait_on(&sched->round, &source->waiter);
    } else if (source->kind == TX_PUSH_FRAMES && !has_frames_for(queue, sched->woken + 1)) {
        wait_on(&sched->starved, &source->waiter);
    } else {
        if (source->kind != TX_PULL)
            keep_room(sched, source, in_poll);
        sched->serving = source;
        source->resume(source);
        sched->serving = NULL;
    }
}

/* Serves sources until the ring is full or none waits, or until `caller` has been served. */
static void serve_waiting(struct cw_queue *queue, const struct tx_source *caller, bool in_poll)
{
    struct tx_sched *sched = &queue->sched;
    struct tx_source *source;

    tx_limit_update(&sched->limit, queue->bytes_completed, limit_floor(queue),
                    cw_port_now(queue->port));
    while ((source = next_source(queue, sched->woken)) != NULL &&
           has_room_for(queue, sched->woken + 1)) {
        serve(queue, source, in_poll);
        if (source == caller && !tx_source_is_waiting(source))
            break;
    }
}

void tx_sched_run(struct cw_queue *queue, bool in_poll)
{
    struct tx_sched *sched = &queue->sched;

    queue_uncork(queue);
    queue_reclaim(queue);
    if (sched->timed.earliest != CW_NEVER)
        wheel_run(&sched->timed, cw_port_now(queue->port), TIMED_SOURCES_PER_POLL);
    if (!sched->throttled)
        return;

    if (in_poll && !sched->events_left)
        expire_kept_room(sched);
    sched->events_left &= !in_poll;
    if (tx_sched_has_waiters(queue))
        serve_waiting(queue, NULL, in_poll);
    update_throttled(queue);
    if (tx_sched_has_waiters(queue))
        queue_publish(queue, CW_DOORBELL_RING_FULL);
}

static void count_refusal(struct cw_queue *queue, bool for_frames)
{
    if (for_frames) {
        queue_on_pool_empty(queue);
    } else {
        queue->stats.ring_full++;
        queue_publish(queue, CW_DOORBELL_RING_FULL);
    }
}

static void refuse(struct cw_queue *queue, struct tx_source *source, bool urgent, bool for_frames)
{
    struct tx_sched *sched = &queue->sched;
    struct wait_list *list = for_frames ? &sched->starved : &sched->priority;

    stop_timer(source);
    wait_on(urgent || source->credit > 0 ? list : &sched->round, &source->waiter);
    update_throttled(queue);

    /* The end of a quantum is no refusal. tx_sched_run() publishes when it has finished. */
    if (source != sched->serving)
        count_refusal(queue, for_frames);
}

void tx_on_ring_full(struct cw_queue *queue, struct tx_source *source)
{
    refuse(queue, source, false, false);
}

/* An application may retry without ever polling, so its retry runs the scheduler. */
static bool retry(struct cw_queue *queue, struct tx_source *source)
{
    queue_uncork(queue);
    queue_reclaim(queue);
    if (queue->room == queue->capacity)
        expire_kept_room(&queue->sched);
    serve_waiting(queue, source, false);
    if (!tx_source_is_waiting(source))
        return true;
    count_refusal(queue, source->waiter.list == &queue->sched.starved);
    return false;
}

/* Returns whether the source has been woken, and this is the send that room was kept for. */
static bool claim_room(struct cw_queue *queue, struct tx_source *source)
{
    struct tx_sched *sched = &queue->sched;

    /* The counts are tested too, because the epoch wraps. */
    if (source->woken_in == sched->epoch + EPOCH_STEP && sched->woken_late > 0)
        sched->woken_late--;
    else if (source->woken_in != sched->epoch || sched->woken == sched->woken_late)
        return false;
    source->woken_in = 0;
    sched->woken--;
    update_throttled(queue);
    return true;
}

/* A `privileged` packet needs only descriptors, and may take most of a woken source's batch. */
static bool ring_takes(const struct cw_queue *queue, const struct tx_source *source,
                       uint32_t descriptors, bool privileged)
{
    const uint32_t kept =
        privileged ? tx_sched_promised(&queue->sched) : queue->sched.woken * batch(queue);

    if (queue->halted || queue->room < descriptors + kept)
        return false;
    return privileged || queue_is_open(queue) ||
           (source->credit > 0 && bytes_in_ring(queue) < 2 * queue->sched.limit.bytes);
}

static bool lacks_frame(const struct cw_queue *queue, const struct tx_source *source,
                        bool privileged)
{
    return source->kind == TX_PUSH_FRAMES &&
           queue->frames.available <= (privileged ? 0 : queue->sched.woken);
}

/*
 * A refusal costs TCP nothing, but an application may drop its frame. So a limit that has not been
 * measured since the ring was last idle gives way to a push source that nobody competes with.
 */
static void raise_unmeasured_limit(struct cw_queue *queue, const struct tx_source *source)
{
    struct tx_sched *sched = &queue->sched;

    if (sched->limit.measured || sched->throttled || source->kind == TX_PULL)
        return;
    sched->limit.bytes = RTE_MAX(sched->limit.bytes, 2 * bytes_in_ring(queue));
    queue_update_stop(queue);
}

/*
 * While nobody waits, a source pays ahead, which reopens the fast path for a while. It keeps half
 * of its credit, since it may have little to send.
 */
static void charge(struct cw_queue *queue, struct tx_source *source, uint32_t bytes)
{
    if (!queue->sched.throttled && source->credit / 2 > (int32_t)bytes) {
        bytes = (uint32_t)source->credit / 2;
        queue->stop_at = queue->bytes_posted + bytes;
    }
    source->credit -= (int32_t)bytes;
}

bool tx_admit_slow(struct cw_queue *queue, struct tx_source *source, struct tx_request request)
{
    if (tx_source_is_waiting(source) && !request.urgent &&
        (source->kind == TX_PULL || !retry(queue, source)))
        return false;

    const bool privileged = request.urgent || claim_room(queue, source);
    raise_unmeasured_limit(queue, source);
    if (source->credit <= 0 && !request.urgent && is_owed_quantum(queue, source))
        give_quantum(queue, source);
    if (!ring_takes(queue, source, request.descriptors, privileged) ||
        lacks_frame(queue, source, privileged)) {
        if (source != queue->sched.serving)
            queue_reclaim(queue);

        const bool takes = ring_takes(queue, source, request.descriptors, privileged);
        if (!takes || lacks_frame(queue, source, privileged)) {
            refuse(queue, source, request.urgent, takes);
            return false;
        }
    }
    if (!request.urgent && !queue_is_open(queue))
        charge(queue, source, request.bytes);
    return true;
}

void tx_reserve_for_control(struct cw_queue *queue, bool reserve)
{
    struct tx_sched *sched = &queue->sched;
    const uint32_t ring = queue->port->config.tx_ring;

    queue->room += sched->control_reserve - sched->control_borrowed;
    queue->capacity += sched->control_reserve - sched->control_borrowed;
    sched->control_reserve =
        reserve ? RTE_MAX(ring / RING_PER_CONTROL_RESERVE, MIN_CONTROL_RESERVE) : 0;
    sched->control_borrowed = sched->control_reserve;
    queue_completed(queue, 0, 0);
}

struct tx_buf *tx_admit_control(struct cw_queue *queue, uint32_t bytes)
{
    struct tx_sched *sched = &queue->sched;
    struct pool *pool = bytes <= HEADER_BUFFER_SIZE ? &queue->headers : &queue->frames;

    if (!queue_is_open(queue) || queue->room == 0 || pool->available == 0)
        queue_reclaim(queue);

    /* A flood of large pings must not add to the queueing delay without bound. */
    if (pool == &queue->frames && bytes_in_ring(queue) >= 3 * sched->limit.bytes)
        return NULL;
    if (pool->available <= (pool == &queue->frames ? sched->woken : 0)) {
        queue_on_pool_empty(queue);
        return NULL;
    }

    /* It asks for no offload, so it needs no context descriptor. */
    if (queue->room <= tx_sched_promised(sched)) {
        if (sched->control_borrowed == sched->control_reserve)
            return NULL;
        sched->control_borrowed++;
        queue->capacity++;
        queue->room++;
    }
    return pool_take(pool);
}

/* Raw sends have no event, so their wait is no reason to poll. */
static bool has_waiting_socket(const struct tx_sched *sched, const struct wait_list *list)
{
    return !TAILQ_EMPTY(list) && (TAILQ_FIRST(list) != &sched->raw.waiter ||
                                  TAILQ_NEXT(&sched->raw.waiter, link) != NULL);
}

uint64_t tx_sched_deadline(const struct cw_queue *queue)
{
    const struct tx_sched *sched = &queue->sched;

    if (!has_waiting_socket(sched, &sched->priority) && !has_waiting_socket(sched, &sched->round) &&
        !has_waiting_socket(sched, &sched->starved))
        return sched->timed.earliest;

    /* The byte limit outlasts a sample, but a ring of short frames may empty sooner. */
    uint64_t wait = queue->room >= batch(queue) ? TX_LIMIT_SAMPLE_NS : COMPLETION_CHECK_NS;
    if (next_source(queue, 0) != NULL && has_room_for(queue, 1))
        wait = 0;

    const uint64_t next_check = cw_port_now(queue->port) + wait;
    return RTE_MIN(next_check, sched->timed.earliest);
}
