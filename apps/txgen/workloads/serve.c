/* SPDX-License-Identifier: BSD-3-Clause */
/* serve: runs the TCP and UDP sinks on one port number, on every queue, until it is stopped. */
#include "base/clock.h"
#include "run/sender.h"
#include "stats/rx_stats.h"
#include "workloads/udp/flows.h"
#include "workloads/workloads.h"

/* --once waits this long after the last datagram, in case another sender is about to start. */
#define UDP_IDLE_NS NS_PER_SECOND
#define FINAL_DRAIN_NS (3 * SENDER_IDLE_NS)
#define CLOSE_TIMEOUT_NS NS_PER_SECOND

struct server {
    struct sender *sender;
    void *tcp;
    void *udp;
    bool watches_silence;
};

static bool open_sinks(struct server *server)
{
    struct sender *sender = server->sender;
    struct test_run *run = sender->run;
    uint16_t port = (uint16_t)sender->settings->host_port;

    int status = tcp_sink.open(run, &sender->sockets, &port, &server->tcp);
    if (status == 0)
        status = udp_sink.open(run, &sender->sockets, &port, &server->udp);
    if (status < 0)
        return run_fail_to_listen(run, port, status, "--ip");
    if (++run->listening == sender->settings->queues && run->hooks->listening != NULL)
        run->hooks->listening(sender->settings, port);
    return true;
}

/* A server is often started long before its client, so the default --timeout does not apply. */
static bool gives_up_on_silence(const struct settings *settings)
{
    return settings->once && WAS_GIVEN(settings, timeout_ns);
}

static void watch_for_silence(struct sender *sender, bool heard)
{
    struct test_run *run = sender->run;
    const uint64_t heard_at = run->heard_at;

    if (heard)
        run->heard_at = rte_rdtsc();
    else if (sender->now > RTE_MAX(heard_at, sender->started_at) + sender->timeout &&
             (run->done_at == 0 || run->clients > 0))
        error_set(run->error, "timed out after %g s: %s",
                  seconds_from_ns(sender->settings->timeout_ns),
                  heard_at == 0 ? "nothing has arrived" : "the client has fallen silent");
}

static bool poll_once(struct server *server)
{
    struct sender *sender = server->sender;
    struct test_run *run = sender->run;
    struct cw_event events[EVENTS_PER_POLL];
    const uint32_t count = sockets_poll(&sender->sockets, events, WAIT_FOR_EVENTS);

    for (uint32_t index = 0; index < count; index++) {
        const struct cw_event *event = &events[index];

        if (!udp_sink_owns(server->udp, event)) {
            tcp_sink.handle(server->tcp, event);
            if (run->clients > 0 && run->done_at == 0)
                run->done_at = sender->now;
        } else if (event->flags & CW_EVENT_READABLE) {
            udp_sink.handle(server->udp, event);
            run->done_at = deadline_after(UDP_IDLE_NS);
        }
    }
    if (server->watches_silence && sender_is_measuring(sender))
        watch_for_silence(sender, count > 0 && run->done_at != 0);
    if (count > 0 && sender->settings->json_stream) {
        struct peer_totals tcp = {0};

        tcp_sink.add_totals(server->tcp, &tcp);
        sender->live_bytes_served = tcp.bytes_received;
    }
    return sender_after_poll(sender);
}

static bool first_client_is_done(const struct sender *sender)
{
    const struct test_run *run = sender->run;

    return run->done_at != 0 && sender->now >= run->done_at && run->clients == 0;
}

/*
 * Receives datagrams still in flight, and waits to tell tail loss from a sender that is still
 * going.
 */
static void drain_datagrams(struct server *server)
{
    struct sender *sender = server->sender;
    const uint64_t deadline = deadline_after(FINAL_DRAIN_NS);

    while (poll_once(server) && sender->now < deadline &&
           rx_stats_expects_more(sender->run->rx_stats, ns_from_cycles(sender->now)))
        continue;
}

/* Keep polling until our FINs are acknowledged, or the client would see a reset. */
static void finish_closing(struct server *server)
{
    struct sender *sender = server->sender;
    const uint64_t deadline = deadline_after(CLOSE_TIMEOUT_NS);

    while (sender->run->clients == 0 && sockets_totals(&sender->sockets).connections > 0 &&
           sender->now < deadline && poll_once(server))
        continue;
}

static void serve_until_stopped(struct server *server)
{
    struct sender *sender = server->sender;

    sender_start_measuring(sender);
    while (poll_once(server) && !sender_should_stop(sender) &&
           !(sender->settings->once && first_client_is_done(sender)))
        continue;
    sender_stop_measuring(sender);
    drain_datagrams(server);
    finish_closing(server);

    tcp_sink.add_totals(server->tcp, &sender->totals.served);

    const struct sockets_totals totals = sockets_totals(&sender->sockets);
    sender->totals.served.rx_missed = totals.rx_dropped;
    sender->totals.served.fragments = totals.stack.rx_fragments;
}

static void serve(struct sender *sender)
{
    struct server server = {.sender = sender,
                            .watches_silence = gives_up_on_silence(sender->settings)};

    if (open_sinks(&server))
        serve_until_stopped(&server);
    tcp_sink.close(server.tcp);
    udp_sink.close(server.udp);
}

bool serve_sees_order(const struct settings *settings)
{
    const struct port_list ports = flow_destination_ports(settings);

    return settings_on_kernel(settings->receiver != NULL ? settings->receiver : settings)
               ? ports.count == 1
               : ports.range_count == 0;
}

const struct workload serve_workload = {
    .name = "serve",
    .help = "the far end for the other tests, until it is stopped",
    .traits = SERVES | USES_TCP | COUNTS_LOSS,
    .send = serve,
};
