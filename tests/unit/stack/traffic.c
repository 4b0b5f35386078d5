/* SPDX-License-Identifier: BSD-3-Clause */
#include "traffic.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_arp.h>
#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_tcp.h>

#define FIRST_PORT 6000
#define DEFAULT_REQUEST 64
#define LONGEST_CALL 65536
/* A prime, so that bytes which are misplaced by a buffer's size do not match. */
#define STREAM_PERIOD 65521
#define BURST 64
#define IDLE_STEPS_TO_SLEEP 8

static uint8_t stream[STREAM_PERIOD + LONGEST_CALL];

/* Each flow starts elsewhere in the stream, so that bytes of another flow do not match. */
static const uint8_t *stream_at(const struct tcp_flow *flow, uint64_t position)
{
    const struct group *group = flow->group;
    const uint64_t number =
        (uint64_t)(flow - group->flows) * MAX_GROUPS + (uint64_t)(group - group->traffic->groups);

    return stream + (number * 977 + position) % STREAM_PERIOD;
}

static enum cw_model_end server_end(const struct group *group)
{
    return group->config.far_server ? FAR : NEAR;
}

static uint16_t server_port(const struct group *group)
{
    return (uint16_t)(FIRST_PORT + (group - group->traffic->groups));
}

/* The port has the same place in sockaddr_in and sockaddr_in6. */
/* A client dies no sooner than its request has arrived. */
static bool is_dead(const struct tcp_flow *flow)
{
    const struct group_config *config = &flow->group->config;

    return config->kind == CLIENT_DIES && flow->server.received >= config->request &&
           flow->client.received >= config->read_limit;
}

static void send_pending(struct flow_end *end)
{
    while (!end->blocked && end->sent < end->to_send) {
        const size_t length = RTE_MIN(end->to_send - end->sent, (uint64_t)LONGEST_CALL);
        const uint8_t *bytes = stream_at(end->flow, end->sent);
        const ssize_t count =
            end->tracker == NULL
                ? cw_tcp_send(end->conn, bytes, length, 0)
                : cw_tcp_send_zerocopy(end->conn, end->tracker, end->flow->group->traffic->region,
                                       bytes, length, 0);

        if (count != -EAGAIN) {
            assert_ok(count);
            end->sent += (uint64_t)count;
        }
        end->blocked = count != (ssize_t)length;
    }
}

static void receive_up_to(struct flow_end *end, uint64_t limit)
{
    static uint8_t bytes[LONGEST_CALL];
    const bool discards = end->flow->group->traffic->lan.config.rig.model.skip_payload;

    while (end->received < limit) {
        const size_t length = RTE_MIN(limit - end->received, sizeof bytes);
        const ssize_t count = cw_tcp_recv(end->conn, bytes, length, discards ? MSG_TRUNC : 0);

        if (count == -EAGAIN)
            return;
        assert_in_range(count, 1, length);
        if (!discards && memcmp(bytes, stream_at(end->flow, end->received), (size_t)count) != 0)
            fail_msg("%zd bytes that arrived are not those sent", count);
        end->received += (uint64_t)count;
    }
}

static void run_client(struct tcp_flow *flow)
{
    const struct group_config *config = &flow->group->config;
    struct flow_end *client = &flow->client;

    receive_up_to(client, config->kind == CLIENT_STALLS ? config->read_limit : ENDLESS);

    const uint64_t answered = config->response != 0 ? client->received / config->response : 0;
    client->to_send = RTE_MIN(answered + 1, config->rounds) * config->request;
    send_pending(client);
}

static void run_server(struct tcp_flow *flow)
{
    const struct group_config *config = &flow->group->config;
    struct flow_end *server = &flow->server;

    receive_up_to(server, ENDLESS);
    if (config->response != 0)
        server->to_send = server->received / config->request * config->response;
    send_pending(server);
}

static void on_flow_event(struct handler *handler, const struct cw_event *event)
{
    struct flow_end *end = container_of(handler, struct flow_end, handler);
    struct tcp_flow *flow = end->flow;

    if (event->flags & CW_EVENT_RELEASED)
        end->released = cw_tracker_released(end->tracker);
    if (event->flags & CW_EVENT_CLOSED) {
        if (!is_dead(flow))
            fail_msg("connection %td to port %u ended with \"%s\"", flow - flow->group->flows,
                     server_port(flow->group), strerror(-event->error));
        return;
    }
    if ((event->flags & CW_EVENT_WRITABLE) && end->blocked) {
        struct wakeups *wakeups = &flow->group->traffic->tcp_wakeups;
        const uint64_t before = end->sent;

        end->blocked = false;
        send_pending(end);
        wakeups->count++;
        wakeups->empty += end->sent == before;
    }
    if (!(event->flags & (CW_EVENT_CONNECTED | CW_EVENT_READABLE)))
        return;
    if (end == &flow->client)
        run_client(flow);
    else
        run_server(flow);
}

static void on_listener_event(struct handler *handler, const struct cw_event *event __rte_unused)
{
    struct group *group = container_of(handler, struct group, handler);
    struct cw_tcp *conn;

    while (cw_tcp_accept(group->listener, NULL, &conn) == 0) {
        struct tcp_flow *flow =
            &group->flows[group->index_by_port[name_port(tcp_info(conn).remote)]];

        assert_null(flow->server.conn);
        flow->server.conn = conn;
        cw_tcp_set_cookie(conn, &flow->server.handler);
        if (group->config.zerocopy)
            assert_ok(cw_tracker_open(group->traffic->lan.near, &flow->server.handler,
                                      &flow->server.tracker));
        group->accepted++;
    }
}

static struct cw_tcp_config tcp_config_for(const struct group_config *config, void *cookie)
{
    return (struct cw_tcp_config){
        .size = sizeof(struct cw_tcp_config),
        .cookie = cookie,
        .send_buffer = config->send_buffer,
        .congestion = config->congestion,
        .ecn = config->ecn,
        .pacing = config->pacing,
        .max_rate = config->max_rate,
    };
}

struct group *group_listen(struct traffic *traffic, struct group_config config)
{
    assert_in_range(traffic->group_count, 0, MAX_GROUPS - 1);
    assert_in_range(config.size, 1, MAX_GROUP_SIZE);
    config.request = config.request != 0 ? config.request : DEFAULT_REQUEST;
    config.rounds = config.rounds != 0 ? config.rounds : ENDLESS;

    struct group *group = &traffic->groups[traffic->group_count++];
    struct cw_tcp_config server = tcp_config_for(&config, &group->handler);

    if (config.zerocopy && traffic->region == NULL)
        assert_ok(cw_region_register(traffic->lan.rig.ports[NEAR], stream, sizeof stream,
                                     &traffic->region));
    server.backlog = config.size;
    server.user_timeout_ns = config.user_timeout_ns;
    *group = (struct group){
        .handler = {on_listener_event},
        .traffic = traffic,
        .config = config,
        .flows = calloc(config.size, sizeof *group->flows),
        .index_by_port = calloc(UINT16_MAX + 1, sizeof *group->index_by_port),
    };
    assert_true(group->flows != NULL && group->index_by_port != NULL);
    assert_ok(cw_tcp_listen(traffic->lan.stacks[server_end(group)][0], server_port(group), &server,
                            &group->listener));
    group->traffic->inspects[server_end(group)] |= config.kind == CLIENT_DIES;
    return group;
}

void group_connect(struct group *group, uint32_t count)
{
    struct lan *lan = &group->traffic->lan;
    const struct sockaddr_storage server = lan_host(lan, 1 + server_end(group), server_port(group));

    assert_true(group->connected + count <= group->config.size);
    for (; count > 0; count--, group->connected++) {
        struct tcp_flow *flow = &group->flows[group->connected];
        const struct flow_end end = {.handler = {on_flow_event}, .flow = flow};
        struct cw_tcp_config config = tcp_config_for(&group->config, &flow->client.handler);

        config.receive_buffer = group->config.receive_buffer;
        *flow = (struct tcp_flow){.group = group, .client = end, .server = end};
        assert_ok(cw_tcp_connect(lan->stacks[!server_end(group)][0],
                                 (const struct sockaddr *)&server, &config, &flow->client.conn));
        group->index_by_port[name_port(tcp_info(flow->client.conn).local)] =
            (uint16_t)group->connected;
    }
}

struct group *group_start(struct traffic *traffic, struct group_config config)
{
    struct group *group = group_listen(traffic, config);

    group_connect(group, config.size);
    return group;
}

void group_resume(struct group *group)
{
    for (uint32_t i = 0; i < group->connected; i++)
        run_client(&group->flows[i]);
}

void group_abort(struct group *group)
{
    for (uint32_t i = 0; i < group->connected; i++) {
        cw_tcp_abort(group->flows[i].client.conn);
        cw_tcp_abort(group->flows[i].server.conn);
    }
    group->connected = 0;
}

void group_mark(struct group *group)
{
    group->marked_at = group->traffic->lan.rig.now;
    for (uint32_t i = 0; i < group->connected; i++)
        group->flows[i].mark = group->flows[i].client.received;
}

struct progress group_progress(const struct group *group)
{
    const uint64_t elapsed = group->traffic->lan.rig.now - group->marked_at;
    struct progress progress = {.least = UINT64_MAX};

    for (uint32_t i = 0; i < group->config.size; i++) {
        const uint64_t bytes = group->flows[i].client.received - group->flows[i].mark;

        progress.least = RTE_MIN(progress.least, bytes);
        progress.most = RTE_MAX(progress.most, bytes);
        progress.total += bytes;
    }
    if (elapsed > 0)
        progress.bits_per_s = (uint64_t)((double)progress.total * 8e9 / (double)elapsed);
    return progress;
}

struct progress group_measure(struct group *group, uint64_t duration_ns)
{
    group_mark(group);
    traffic_run(group->traffic, duration_ns);
    return group_progress(group);
}

void flow_respond(struct tcp_flow *flow, uint64_t length)
{
    flow->server.to_send += length;
    send_pending(&flow->server);
}

static bool is_from_dead_client(const struct traffic *traffic, const struct rte_mbuf *mbuf)
{
    const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
    const struct rte_ipv4_hdr *ipv4 = (const void *)(ether + 1);
    const struct rte_ipv6_hdr *ipv6 = (const void *)(ether + 1);
    const struct rte_tcp_hdr *tcp;

    if (ether->ether_type == htons(RTE_ETHER_TYPE_IPV4) && ipv4->next_proto_id == IPPROTO_TCP)
        tcp = (const void *)(ipv4 + 1);
    else if (ether->ether_type == htons(RTE_ETHER_TYPE_IPV6) && ipv6->proto == IPPROTO_TCP)
        tcp = (const void *)(ipv6 + 1);
    else
        return false;

    const uint32_t index = (uint32_t)ntohs(tcp->dst_port) - FIRST_PORT;
    if (index >= traffic->group_count || traffic->groups[index].connected == 0)
        return false;

    const struct group *group = &traffic->groups[index];
    return is_dead(&group->flows[group->index_by_port[ntohs(tcp->src_port)]]);
}

static bool is_arp_reply(const struct rte_mbuf *mbuf)
{
    const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(mbuf, const struct rte_ether_hdr *);
    const struct rte_arp_hdr *arp = (const void *)(ether + 1);

    return ether->ether_type == htons(RTE_ETHER_TYPE_ARP) &&
           arp->arp_opcode == htons(RTE_ARP_OP_REPLY);
}

/* Empties the RX ring ahead of cw_poll(), and feeds the stack all but the frames of dead clients.
 */
static void inspect_frames(struct traffic *traffic, enum cw_model_end end)
{
    struct rte_mbuf *mbufs[BURST];
    uint32_t count;

    while ((count = cw_queue_receive(traffic->lan.rig.queues[end], mbufs, BURST)) > 0) {
        uint32_t kept = 0;

        for (uint32_t i = 0; i < count; i++) {
            traffic->arp_replies += is_arp_reply(mbufs[i]);
            if (is_from_dead_client(traffic, mbufs[i]))
                rte_pktmbuf_free(mbufs[i]);
            else
                mbufs[kept++] = mbufs[i];
        }
        rte_pktmbuf_free_bulk(mbufs, cw_stack_input(traffic->lan.stacks[end][0], mbufs, kept));
    }
}

static void run_end(struct traffic *traffic, enum cw_model_end end)
{
    const uint32_t most = traffic->events_per_poll != 0 ? traffic->events_per_poll : BURST;
    struct cw_event events[BURST];
    int count;

    if (traffic->inspects[end])
        inspect_frames(traffic, end);
    do {
        count = cw_poll(traffic->lan.stacks[end][0], events, sizeof *events, most);
        assert_ok(count);
        for (int i = 0; i < count; i++) {
            struct handler *handler = events[i].cookie;

            if (handler != NULL)
                handler->on_event(handler, &events[i]);
        }
    } while (count == (int)most);

    for (uint32_t i = 0; i < traffic->flood_count; i++) {
        if (traffic->floods[i].end == end)
            flood_send(&traffic->floods[i]);
    }
    /* An application that will be away for long leaves no frame waiting for the doorbell. */
    if (traffic->poll_interval_ns[end] != 0)
        cw_queue_flush(traffic->lan.rig.queues[end]);
}

void traffic_step(struct traffic *traffic, uint64_t limit)
{
    struct lan *lan = &traffic->lan;

    lan->rig.now += traffic->step_ns - RIG_STEP_NS;
    lan->idle_steps = rig_step(&lan->rig) ? 0 : lan->idle_steps + 1;
    if (lan->idle_steps >= IDLE_STEPS_TO_SLEEP && traffic->flood_count == 0) {
        for (uint32_t end = 0; end < 2; end++) {
            if (!traffic->suspended[end])
                limit = RTE_MIN(limit, cw_stack_deadline(lan->stacks[end][0]));
            if (traffic->poll_interval_ns[end] != 0)
                limit = RTE_MIN(limit, traffic->next_poll[end]);
        }
        lan->rig.now = RTE_MAX(lan->rig.now, limit);
        lan->idle_steps = 0;
    }
    for (uint32_t end = 0; end < 2; end++) {
        if (!traffic->suspended[end] && lan->rig.now >= traffic->next_poll[end]) {
            traffic->next_poll[end] = lan->rig.now + traffic->poll_interval_ns[end];
            run_end(traffic, end);
        }
    }
}

void traffic_run(struct traffic *traffic, uint64_t duration_ns)
{
    traffic->lan.idle_steps = 0;
    TRAFFIC_RUN_UNTIL(traffic, false, duration_ns);
}

void traffic_open(struct traffic *traffic, struct lan_config config, uint64_t rtt_ns)
{
    for (size_t i = 0; i < sizeof stream; i++)
        stream[i] = pattern_at(i % STREAM_PERIOD);

    *traffic = (struct traffic){.step_ns = RIG_STEP_NS};
    config.rig.unrecorded = true;
    lan_open_pair(&traffic->lan, config);
    traffic->is_open = true;
    rig_impair(&traffic->lan.rig, (struct cw_model_impairments){.delay_ns = rtt_ns / 2});
}

void traffic_close(struct traffic *traffic)
{
    traffic->is_open = false;
    lan_close(&traffic->lan);
    for (uint32_t i = 0; i < traffic->group_count; i++) {
        free(traffic->groups[i].flows);
        free(traffic->groups[i].index_by_port);
    }
    for (uint32_t i = 0; i < traffic->flood_count; i++)
        flood_free(&traffic->floods[i]);
}
