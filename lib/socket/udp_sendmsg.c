/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending datagrams. */
#include <errno.h>
#include <netinet/in.h>

#include <rte_udp.h>

#include "socket/tracker.h"
#include "socket/udp_cmsg.h"
#include "socket/udp_socket.h"

#define SEND_FLAGS (CW_MSG_FLUSH | MSG_DONTWAIT | MSG_NOSIGNAL)

static void raise_writable(struct cw_udp *udp)
{
    stack_raise_events(udp->stack, &udp->events, CW_EVENT_WRITABLE);
}

static void resume(struct tx_source *source)
{
    struct cw_udp *udp = container_of(source, struct cw_udp, source);

    raise_writable(udp);
    udp->stack->last_woken = stack_event_holding(udp->stack, udp->stack->ready.tqh_last);
}

static void lookup_ended(struct waiter *waiter, int status)
{
    struct cw_udp *udp = container_of(waiter, struct cw_udp, neighbour_waiter);

    if (status < 0 && !udp->dst.has_mac)
        udp_set_error(udp, status);
    if (udp_has_error_to_report(udp))
        udp_raise_readable(udp);
    raise_writable(udp);
}

static void set_destination(struct cw_udp *udp, const struct flow *flow)
{
    /* A look-up that failed says nothing about the new destination. */
    if (!udp->dst.has_mac)
        udp->error = 0;
    dst_init(&udp->dst, udp->stack->iface, flow, IPPROTO_UDP);
    dst_set_options(&udp->dst, udp->ip);
}

static __rte_noinline int use_remote(struct cw_udp *udp)
{
    if (udp->bound.remote_port == 0)
        return -EDESTADDRREQ;
    if (!flow_equal(&udp->dst.flow, &udp->bound))
        set_destination(udp, &udp->bound);
    udp->dst_is_remote = true;
    return 0;
}

static int use_msg_name(struct cw_udp *udp, const struct sockaddr *name, socklen_t length)
{
    struct flow flow = {.local_port = udp->bound.local_port};
    struct route route;

    if (length < sizeof(struct sockaddr_in) ||
        (name->sa_family == AF_INET6 && length < sizeof(struct sockaddr_in6)))
        return -EINVAL;
    if (address_from_sockaddr(name, &flow.remote, &flow.remote_port) < 0)
        return -EAFNOSUPPORT;
    if (flow.remote_port == 0)
        return -EINVAL;

    udp->dst_is_remote = false;
    if (udp->dst.flow.remote_port != 0 && address_equal(&flow.remote, &udp->dst.flow.remote)) {
        udp->dst.flow.remote_port = flow.remote_port;
        return 0;
    }
    if (iface_route(udp->stack->iface, &flow.remote, &route) < 0)
        return -ENETUNREACH;
    flow.local = route.source;
    if (!binding_choose_source(&udp->binding, udp->stack->iface, &flow))
        return -EAFNOSUPPORT;
    set_destination(udp, &flow);
    return 0;
}

static __rte_noinline int refresh(struct cw_udp *udp)
{
    if (udp->error != 0)
        return udp_take_error(udp);

    struct wait_list *pending = dst_refresh(udp->stack, &udp->dst);
    if (pending == NULL)
        return 0;
    udp->dst.has_mac = false;
    wait_on(pending, &udp->neighbour_waiter);
    return -EAGAIN;
}

void udp_send_restart(struct cw_udp *udp)
{
    udp->dst_is_remote = false;
    if (udp->dst.flow.remote_port != 0)
        dst_set_options(&udp->dst, udp->ip);

    /* An error that is pending is left for the application's next call. */
    stack_read_clock(udp->stack);
    if (use_remote(udp) == 0 && (udp->error != 0 || refresh(udp) == 0))
        raise_writable(udp);
    stack_end_send(udp->stack, 0);
}

void udp_send_init(struct cw_udp *udp)
{
    tx_source_init(udp->stack->queue, &udp->source, TX_PUSH_FRAMES, resume);
    udp->neighbour_waiter.wake = lookup_ended;
    udp_send_restart(udp);
}

static __rte_always_inline int find_dst(struct cw_udp *udp, const struct msghdr *message)
{
    int status = 0;

    if (message->msg_name != NULL)
        status = use_msg_name(udp, message->msg_name, message->msg_namelen);
    else if (unlikely(!udp->dst_is_remote))
        status = use_remote(udp);
    return status < 0 || dst_is_current(udp->stack, &udp->dst) ? status : refresh(udp);
}

/*
 * Replaces words of the source address, and returns what that adds to the checksum (RFC 1624, 3).
 * One word at a time: the caller has just stored the last, and a wider load would wait for it.
 */
static __rte_always_inline uint64_t replace_source(uint8_t *field, const uint8_t *source,
                                                   const rte_be32_t *old, uint32_t words)
{
    uint64_t change = 0;

    for (uint32_t index = 0; index < words; index++) {
        rte_be32_t word;

        memcpy(&word, source + index * sizeof word, sizeof word);
        memcpy(field + index * sizeof word, &word, sizeof word);
        change += (uint64_t)word + (uint32_t)~old[index];
        rte_compiler_barrier();
    }
    return change;
}

/* Alters the headers that have just been written, without reading them. */
static __rte_always_inline void change_flow(const struct dst_entry *dst, struct rte_udp_hdr *header,
                                            uint16_t seed, const struct cw_udp_flow *flow)
{
    const rte_be32_t *ours = dst->flow.local.words;
    uint8_t *ip_end = (uint8_t *)header; /* Both IP headers end in source and destination. */
    uint64_t sum = seed;

    if (flow->source_port != 0)
        header->src_port = rte_cpu_to_be_16(flow->source_port);
    if (flow->destination_port != 0)
        header->dst_port = rte_cpu_to_be_16(flow->destination_port);
    if (flow->source == NULL)
        return;
    if (dst_is_ipv4(dst))
        sum += replace_source(ip_end - 2 * sizeof(struct in_addr), flow->source, &ours[3], 1);
    else
        sum += replace_source(ip_end - 2 * sizeof(struct in6_addr), flow->source, ours, 4);

    const uint32_t folded = (uint32_t)(sum >> 16) + (uint16_t)sum;
    header->dgram_cksum = checksum_add((uint16_t)(folded >> 16), (uint16_t)folded);
}

/* The last piece of a datagram, which the NIC is to read where it lies. */
struct lent_piece {
    struct lender *lender;
    struct cw_region *region;
    const uint8_t *bytes;
    uint32_t length;
};

/* Posts a datagram whose frame buffer has all but `lent`. `frame` has the length of the whole. */
static void post_with_loan(struct cw_queue *queue, struct slice frame,
                           const struct lent_piece *lent, struct offload offload)
{
    struct tx_buf *loan = loan_begin(queue, lent->lender, lent->region, lent->bytes);
    const struct slice slices[] = {
        {frame.buffer, frame.offset, frame.length - lent->length},
        {loan, 0, lent->length},
    };

    loan_grow(loan, lent->lender, lent->length);
    queue_post(queue, slices, RTE_DIM(slices), frame.length, offload, 1);
}

/* On the usual path, `flow`, `cmsgs` and `lent` are a constant NULL. */
static __rte_always_inline ssize_t post_datagram(struct cw_udp *udp, const struct msghdr *message,
                                                 const struct cw_udp_flow *flow,
                                                 const struct udp_cmsgs *cmsgs,
                                                 const struct lent_piece *lent)
{
    struct cw_queue *queue = udp->stack->queue;
    const struct dst_entry *dst = &udp->dst;
    const size_t length = iov_length(message->msg_iov, message->msg_iovlen);

    const int status = find_dst(udp, message);
    if (unlikely(status < 0))
        return status;
    if (unlikely(length > dst->max_body - sizeof(struct rte_udp_hdr)))
        return -EMSGSIZE;

    const uint32_t body = (uint32_t)(sizeof(struct rte_udp_hdr) + length);
    struct tx_buf *buffer = tx_admit_slices(queue, &udp->source, lent != NULL ? 2 : 1,
                                            dst->l2_length + dst->l3_length + body);
    if (unlikely(buffer == NULL))
        return -EAGAIN;
    pool_prefetch(&queue->frames, FRAME_PAYLOAD_OFFSET - RTE_CACHE_LINE_SIZE);

    uint8_t *payload = tx_buf_data(buffer) + FRAME_PAYLOAD_OFFSET;
    struct rte_udp_hdr *header = (struct rte_udp_hdr *)payload - 1;
    const uint32_t front = dst_write_headers(dst, (uint8_t *)header, body);
    const uint16_t seed = dst_checksum_seed(dst, body);
    *header = (struct rte_udp_hdr){
        .src_port = dst->flow.local_port,
        .dst_port = dst->flow.remote_port,
        .dgram_len = rte_cpu_to_be_16((uint16_t)body),
        .dgram_cksum = seed,
    };
    if (flow != NULL)
        change_flow(dst, header, seed, flow);
    if (cmsgs != NULL && cmsgs->ttl >= 0)
        dst_write_hop_limit(dst, (uint8_t *)header, (uint8_t)cmsgs->ttl);
    if (cmsgs != NULL && cmsgs->tos >= 0)
        dst_write_tos(dst, (uint8_t *)header, (uint8_t)cmsgs->tos);
    queue_copy(queue, payload, &(struct iov_cursor){.iov = message->msg_iov},
               (uint32_t)length - (lent != NULL ? lent->length : 0));

    const struct slice slice = {
        .buffer = buffer,
        .offset = (uint32_t)(FRAME_PAYLOAD_OFFSET - sizeof *header - front),
        .length = front + body,
    };
    const struct offload offload = dst_offload(dst, OFFLOAD_UDP, sizeof *header, 0);
    if (lent != NULL)
        post_with_loan(queue, slice, lent, offload);
    else
        queue_post_frame(queue, slice, offload);
    return (ssize_t)length;
}

static __rte_noinline ssize_t post_with_cmsgs(struct cw_udp *udp, const struct msghdr *message,
                                              struct cw_udp_flow flow,
                                              const struct lent_piece *lent)
{
    struct udp_cmsgs cmsgs;

    int status = find_dst(udp, message);
    const bool ipv4 = dst_is_ipv4(&udp->dst);
    if (status == 0)
        status = udp_parse_cmsgs(&cmsgs, message, udp->stack->iface, ipv4);
    if (status != 0)
        return status;
    if (flow.source == NULL && !address_is_unspecified(&cmsgs.source))
        flow.source = ipv4 ? &cmsgs.source.words[3] : cmsgs.source.words;
    return post_datagram(udp, message, &flow, &cmsgs, lent);
}

/* A send with a flag that the usual path does not take. */
static __rte_noinline ssize_t send_with_cmsgs(struct cw_udp *udp, const struct msghdr *message,
                                              const struct cw_udp_flow *flow, int flags)
{
    if (flags & ~(SEND_FLAGS | CW_MSG_CONTROL))
        return -EINVAL;

    const ssize_t result =
        post_with_cmsgs(udp, message, flow != NULL ? *flow : (struct cw_udp_flow){0}, NULL);
    stack_end_send(udp->stack, flags);
    return result;
}

ssize_t cw_udp_sendmsg(struct cw_udp *udp, const struct msghdr *message, int flags)
{
    if (unlikely(flags & ~SEND_FLAGS))
        return send_with_cmsgs(udp, message, NULL, flags);

    const ssize_t result = post_datagram(udp, message, NULL, NULL, NULL);
    stack_end_send(udp->stack, flags);
    return result;
}

ssize_t cw_udp_send_as(struct cw_udp *udp, const struct msghdr *message,
                       const struct cw_udp_flow *flow, int flags)
{
    if (unlikely(flags & ~SEND_FLAGS))
        return send_with_cmsgs(udp, message, flow, flags);

    const ssize_t result = post_datagram(udp, message, flow, NULL, NULL);
    stack_end_send(udp->stack, flags);
    return result;
}

int cw_udp_send_batch(struct cw_udp *udp, const struct msghdr *messages, uint32_t count, int flags)
{
    ssize_t result = 0;
    uint32_t taken = 0;

    if (unlikely(flags & ~(SEND_FLAGS | CW_MSG_CONTROL)))
        return -EINVAL;
    if (unlikely(flags & CW_MSG_CONTROL)) {
        while (taken < count && (result = post_with_cmsgs(udp, &messages[taken],
                                                          (struct cw_udp_flow){0}, NULL)) >= 0)
            taken++;
    } else {
        while (taken < count &&
               (result = post_datagram(udp, &messages[taken], NULL, NULL, NULL)) >= 0)
            taken++;
    }
    stack_end_send(udp->stack, flags);

    /* An error that is reported only once has to wait for the next call. */
    if (taken > 0 && (result == -EHOSTUNREACH || result == -ECONNREFUSED))
        udp_set_error(udp, (int)result);
    return taken > 0 ? (int)taken : (int)result;
}

ssize_t cw_udp_send_zerocopy(struct cw_udp *udp, struct cw_tracker *tracker,
                             struct cw_region *region, const struct msghdr *message, int flags)
{
    struct cw_queue *queue = udp->stack->queue;
    const struct extent_pool *pool = &queue->send_pool;

    if (unlikely(flags & ~(SEND_FLAGS | CW_MSG_CONTROL)) || unlikely(message->msg_iovlen == 0))
        return -EINVAL;

    const struct iovec last = message->msg_iov[message->msg_iovlen - 1];
    const int status = zerocopy_check(udp->stack, tracker, region, last);
    if (unlikely(status < 0))
        return status;

    /* The reserve of send memory is TCP's. */
    const bool lends = last.iov_len >= CW_ZEROCOPY_MIN && region->reachable &&
                       pool->available >= pool->reserve + LOAN_MAX_COST &&
                       last.iov_len <= extent_pool_block(pool);
    const struct lent_piece lent = {&tracker->lender, region, last.iov_base,
                                    (uint32_t)last.iov_len};
    const struct lent_piece *how = lends ? &lent : NULL;
    const ssize_t result = unlikely(flags & CW_MSG_CONTROL)
                               ? post_with_cmsgs(udp, message, (struct cw_udp_flow){0}, how)
                               : post_datagram(udp, message, NULL, NULL, how);
    if (likely(result >= 0)) {
        queue->stats.zerocopy_bytes += last.iov_len;
        queue->stats.zerocopy_copied += lends ? 0 : last.iov_len;
        lender_skip(&tracker->lender, (size_t)result - (lends ? last.iov_len : 0));
    }
    stack_end_send(udp->stack, flags);
    return result;
}
