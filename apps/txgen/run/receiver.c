/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/receiver.h"

#include <unistd.h>

#include <rte_lcore.h>

#include "base/clock.h"
#include "host/cpus.h"
#include "stats/latency.h"
#include "stats/rx_stats.h"

/* RFC 2544, section 23, waits this long for residual frames. We do if there is no latency to go by.
 */
#define LONGEST_WAIT_NS (2 * NS_PER_SECOND)
#define SILENCE_NS (250 * NS_PER_MS)
#define SLEEP_US 1000

static void *receive_until_stopped(void *argument)
{
    struct receiver *receiver = argument;
    const struct sink_kind *sink = receiver->context.run->settings->workload->sink;
    struct cw_event events[EVENTS_PER_POLL];
    uint32_t idle_polls = 0;

    rte_thread_register();
    while (receiver->running) {
        const uint32_t count = sockets_poll(&receiver->sockets, events, WAIT_FOR_EVENTS);

        for (uint32_t index = 0; index < count; index++)
            sink->handle(receiver->sink, &events[index]);
        idle_polls = port_step_inline(&receiver->port) || count > 0 ? 0 : idle_polls + 1;
        if (idle_polls > 0)
            thread_idle(idle_polls);
    }
    rte_thread_unregister();
    return NULL;
}

static bool open_sink(struct receiver *receiver, struct test_run *run)
{
    uint16_t port = (uint16_t)run->settings->host_port;

    receiver->has_sockets =
        sockets_open(&receiver->sockets, receiver->context.settings, receiver->port.iface,
                     port_queue(&receiver->port, 0), run->error);
    if (!receiver->has_sockets)
        return false;

    const int status =
        run->settings->workload->sink->open(run, &receiver->sockets, &port, &receiver->sink);
    return status == 0 || run_fail_to_listen(run, port, status, "--rx-ip");
}

bool receiver_open(struct receiver *receiver, struct test_run *run)
{
    const cpu_set_t cpus = cpus_unused_by_senders(run->settings);

    receiver->context =
        (struct port_context){run->settings->receiver, run->error, run->hooks->interrupted, run};
    if (port_open(&receiver->port, &receiver->context))
        port_await_link(&receiver->port);
    if (error_is_set(run->error) || !open_sink(receiver, run)) {
        error_append(run->error, " (at --rx-port)");
        return false;
    }
    receiver->missed_at_start = port_stats(&receiver->port).rx_missed;
    receiver->running = true;
    if (!thread_start(&receiver->thread, "txgen-receiver", &cpus, receive_until_stopped, receiver,
                      run->error))
        receiver->running = false;
    return receiver->running;
}

static void stop(struct receiver *receiver)
{
    if (atomic_exchange(&receiver->running, false))
        pthread_join(receiver->thread, NULL);
}

static uint64_t count_received(const struct test_run *run)
{
    struct peer_totals totals = {0};

    rx_stats_read(run->rx_stats, ns_from_cycles(rte_rdtsc()), &totals, NULL);
    return totals.received;
}

static void await_residual_frames(const struct test_run *run, uint64_t sent)
{
    uint64_t received = count_received(run);
    uint64_t heard_at = rte_rdtsc();

    while (received < sent && !error_is_set(run->error)) {
        const uint64_t longest = __atomic_load_n(&run->latency->all.max, __ATOMIC_RELAXED);
        const uint64_t before = received;

        if (rte_rdtsc() - heard_at >
            longest + cycles_from_ns(received > 0 ? SILENCE_NS : LONGEST_WAIT_NS))
            return;
        usleep(SLEEP_US);
        received = count_received(run);
        if (received != before)
            heard_at = rte_rdtsc();
    }
}

void receiver_finish(struct receiver *receiver, struct result *result)
{
    await_residual_frames(receiver->context.run,
                          result->sent.sends - RTE_MIN(result->sent.sends, result->sent.refused));
    stop(receiver);
    result->has_peer = true;
    result->peer.rx_missed = port_stats(&receiver->port).rx_missed - receiver->missed_at_start +
                             port_tap_drops(&receiver->port) +
                             sockets_totals(&receiver->sockets).rx_dropped;
}

void receiver_close(struct receiver *receiver)
{
    stop(receiver);
    if (receiver->has_sockets) {
        sockets_close(&receiver->sockets);
        receiver->context.run->settings->workload->sink->close(receiver->sink);
    }
    port_close(&receiver->port);
}
