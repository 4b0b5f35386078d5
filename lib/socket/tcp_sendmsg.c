/* SPDX-License-Identifier: BSD-3-Clause */
/* TCP's sendmsg: from the application into the send buffer. */
#include <errno.h>

#include "socket/tcp_socket.h"
#include "socket/tracker.h"

#define SEND_FLAGS (MSG_MORE | CW_MSG_FLUSH | CW_MSG_ALL | MSG_DONTWAIT | MSG_NOSIGNAL)

/* What a zero-copy send has besides its bytes. */
struct zerocopy {
    struct lender *lender;
    struct cw_region *region;
};

/* Each extent doubles the buffer: a small message takes little, and a stream takes few. */
static __rte_always_inline uint32_t next_extent_size(const struct cw_tcp *conn)
{
    const struct tx_buf *tail = tcp_tail_extent(&conn->tcp);

    if (likely(!conn->lends))
        return tcp_buffered(&conn->tcp);
    /* The next loan strands the room that is left, so only the copies since the last one count. */
    return tail != NULL && tail->kind == TX_BUF_EXTENT ? 2 * tail->size : 0;
}

/* The one copy. The pool must have room for all of it. */
static __rte_always_inline void append(struct cw_tcp *conn, const struct iovec *iov,
                                       uint32_t length)
{
    struct cw_queue *queue = conn->stack->queue;
    struct tcp *tcp = &conn->tcp;
    struct iov_cursor source = {.iov = iov};

    while (length > 0) {
        if (tcp_tail_room(tcp) == 0) {
            struct extent_pool *pool = &queue->send_pool;
            const uint32_t size = next_extent_size(conn);
            const uint32_t wanted = RTE_MAX(length, size);

            tcp_add_extent(tcp, extent_alloc(pool, extent_size_for(pool, length, wanted)));
        }

        const uint32_t piece = RTE_MIN(tcp_tail_room(tcp), length);
        queue_copy(queue, tcp_tail(tcp), &source, piece);
        tcp_append(tcp, piece);
        length -= piece;
    }
}

/* Appends the caller's own bytes. The pool must have room for a copy of them. */
static __rte_always_inline void lend(struct cw_tcp *conn, struct zerocopy how,
                                     const struct iovec *iov, uint32_t length)
{
    struct cw_queue *queue = conn->stack->queue;
    struct tcp *tcp = &conn->tcp;
    const uint8_t *bytes = iov->iov_base;
    const uint32_t longest = extent_pool_block(&queue->send_pool);
    struct tx_buf *loan = tcp_tail_extent(tcp);

    queue->stats.zerocopy_bytes += length;
    if (length < CW_ZEROCOPY_MIN || unlikely(!how.region->reachable) ||
        unlikely(queue->send_pool.available < length + LOAN_MAX_COST)) {
        append(conn, iov, length);
        queue->stats.zerocopy_copied += length;
        lender_skip(how.lender, length);
        return;
    }

    conn->lends = true;
    if (loan != NULL && !loan_continues(loan, queue, how.lender, how.region, bytes))
        loan = NULL;
    while (length > 0) {
        if (loan == NULL || loan->size == longest) {
            loan = loan_begin(queue, how.lender, how.region, bytes);
            tcp_add_extent(tcp, loan);
        }

        const uint32_t piece = RTE_MIN(longest - loan->size, length);
        loan_grow(loan, how.lender, piece);
        tcp_append(tcp, piece);
        bytes += piece;
        length -= piece;
    }
}

/* `how` is NULL for a send that copies. */
static __rte_always_inline void accept_bytes(struct cw_tcp *conn, const struct zerocopy *how,
                                             const struct iovec *iov, uint32_t length)
{
    if (how != NULL)
        lend(conn, *how, iov, length);
    else
        append(conn, iov, length);
}

/* Whether a message fits without a look at the quota. */
static __rte_always_inline bool fits_at_once(const struct cw_tcp *conn, size_t length)
{
    const struct cw_stack *stack = conn->stack;
    const struct extent_pool *pool = &stack->queue->send_pool;

    return length <= tcp_send_space(&conn->tcp) && length + pool->reserve <= pool->available &&
           conn->writer.state != WRITER_WOKEN && stack->now >= stack->send_quota.short_until;
}

/*
 * The most that an autotuned send buffer may grow to: twice what it leaves free for others to grow.
 * The reserve and a quarter of the pool are left to buffers of the initial size.
 */
static uint64_t growth_share(const struct cw_tcp *conn)
{
    const struct extent_pool *pool = &conn->stack->queue->send_pool;
    const uint64_t within_reach = tcp_buffered(&conn->tcp) + pool->available;
    const uint64_t kept = pool->reserve + pool->size / 4;

    return within_reach > kept ? (within_reach - kept) * 2 / 3 : 0;
}

static __rte_noinline ssize_t append_within_quota(struct cw_tcp *conn, const struct zerocopy *how,
                                                  const struct iovec *iov, size_t length, bool all)
{
    const struct extent_pool *pool = &conn->stack->queue->send_pool;
    struct tcp *tcp = &conn->tcp;
    const size_t longest = RTE_MAX(tcp_initial_send_buffer(tcp), tcp_send_space(tcp));

    if (all && (length > longest || length > pool->size - pool->reserve))
        return -EMSGSIZE;
    tcp_stretch_send_buffer(tcp, length);

    const uint32_t accepted = send_quota_take(conn, length, all);
    accept_bytes(conn, how, iov, accepted);
    if (accepted == length)
        return accepted;
    tcp_autotune_send_buffer(tcp, length, growth_share(conn), conn->stack->now);
    send_quota_wait(conn, length - accepted, all);
    if (accepted > 0)
        return accepted;
    connection_sync(conn);
    return -EAGAIN;
}

/* It acts as a send that falls short, or else a buffer that is filled exactly would never grow. */
bool connection_poll_writable(struct cw_tcp *conn)
{
    if (tcp_send_error(&conn->tcp) < 0)
        return true;
    if (conn->writer.state != WRITER_IDLE)
        return conn->writer.state == WRITER_WOKEN;
    if (fits_at_once(conn, 1) || send_quota_take(conn, 1, false) > 0)
        return true;

    const uint32_t wanted = extent_pool_block(&conn->stack->queue->send_pool);
    tcp_autotune_send_buffer(&conn->tcp, wanted, growth_share(conn), conn->stack->now);
    send_quota_wait(conn, wanted, false);
    connection_sync(conn);
    return false;
}

/* Counts the unsent bytes as waiting frames. Returns false if they must be posted now instead. */
static __rte_always_inline bool autocork(struct cw_tcp *conn)
{
    struct cw_queue *queue = conn->stack->queue;

    if (queue->sched.corked != &conn->source) {
        queue_uncork(queue);
        if (queue->waiting + 1 >= queue->flush_thresh)
            return false;
        pool_prefetch(&queue->headers, 0);
        pool_prefetch(&queue->headers, RTE_CACHE_LINE_SIZE);
    }
    while (queue->sched.corked_frames * tcp_mss(&conn->tcp) < tcp_unsent(&conn->tcp)) {
        if (queue_cork_frame(queue, &conn->source))
            return false;
    }
    return true;
}

/* Whether the `length` bytes just appended will leave later, together with others. */
static __rte_always_inline bool coalesce(struct cw_tcp *conn, uint32_t length)
{
    const struct tcp *tcp = &conn->tcp;

    if (!tcp_can_coalesce(tcp))
        return false;
    /* A full MSS is already blocked. The ACK or completion that frees it will send these too. */
    if (tcp_unsent(tcp) - length >= tcp_mss(tcp) &&
        conn->stack->queue->sched.corked != &conn->source)
        return true;
    return tcp_windows_take_all(tcp) && (tx_source_is_waiting(&conn->source) || autocork(conn));
}

static __rte_always_inline ssize_t send_bytes(struct cw_tcp *conn, const struct zerocopy *how,
                                              const struct iovec *iov, size_t iov_count, int flags)
{
    struct cw_stack *stack = conn->stack;

    if (unlikely(flags & ~SEND_FLAGS))
        return -EINVAL;
    const int error = tcp_send_error(&conn->tcp);
    if (unlikely(error < 0))
        return error;

    /* Post earlier corked bytes first, so that MSG_MORE delays only this call's data. */
    if (unlikely(flags & MSG_MORE))
        queue_uncork(stack->queue);

    const size_t length = iov_length(iov, iov_count);
    ssize_t result = (ssize_t)length;
    if (likely(fits_at_once(conn, length)))
        accept_bytes(conn, how, iov, (uint32_t)length);
    else
        result = append_within_quota(conn, how, iov, length, flags & CW_MSG_ALL);
    if (result > 0 && (size_t)result == length && !(flags & (MSG_MORE | CW_MSG_FLUSH)) &&
        coalesce(conn, (uint32_t)length))
        return result;

    if (likely(result >= 0)) {
        stack_read_clock_for_batch(stack);
        tcp_push(&conn->tcp, flags & MSG_MORE, stack->now);
        connection_transmit(conn);
    }
    stack_end_send(stack, flags);
    return result;
}

ssize_t cw_tcp_sendmsg(struct cw_tcp *conn, const struct msghdr *message, int flags)
{
    if (connection_check_handle(conn, __func__) < 0)
        return -EBADF;
    return send_bytes(conn, NULL, message->msg_iov, message->msg_iovlen, flags);
}

ssize_t cw_tcp_send_zerocopy(struct cw_tcp *conn, struct cw_tracker *tracker,
                             struct cw_region *region, const void *bytes, size_t length, int flags)
{
    const struct iovec piece = {.iov_base = (void *)bytes, .iov_len = length};

    if (connection_check_handle(conn, __func__) < 0)
        return -EBADF;

    const int status = zerocopy_check(conn->stack, tracker, region, piece);
    if (unlikely(status < 0))
        return status;
    return send_bytes(conn, &(struct zerocopy){&tracker->lender, region}, &piece, 1, flags);
}

ssize_t cw_tcp_send(struct cw_tcp *conn, const void *bytes, size_t length, int flags)
{
    struct iovec piece = {.iov_base = (void *)bytes, .iov_len = length};

    return cw_tcp_sendmsg(conn, &(struct msghdr){.msg_iov = &piece, .msg_iovlen = 1}, flags);
}
