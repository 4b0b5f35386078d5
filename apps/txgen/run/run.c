/* SPDX-License-Identifier: BSD-3-Clause */
#include "run/run.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include <rte_common.h>

#include <coldwire/zerocopy.h>

#include "base/clock.h"
#include "payload/pcap/read_ahead.h"
#include "run/receiver.h"
#include "run/supervisor.h"
#include "stats/latency.h"
#include "stats/rx_stats.h"

/* Smaller lags get no warning: a short capture ends before the NIC reports its frames as sent. */
#define NOTICEABLE_LAG 0.01 /* Seconds. */

static bool prepare_datagrams(struct test_run *run)
{
    const struct settings *settings = run->settings;

    run->sizes = (struct size_cycle){1, {(uint16_t)settings->size}};
    if (settings->frame_sizes.count != 0)
        size_cycle_of_mix(&run->sizes, &settings->frame_sizes, settings_udp_overhead(settings));
    if (getentropy(&run->id, sizeof run->id) != 0)
        return FAIL(run->error, "cannot get a random number");
    run->id = run_id_make(run->id, (uint32_t)settings->queues);
    if (settings->built_in_peer || settings->receiver != NULL) {
        run->latency = latency_open(settings->queues);
        if (run->latency == NULL)
            return FAIL(run->error, "no memory to time datagrams");
    } else if (!(settings->workload->traits & SERVES)) {
        return true;
    }
    run->rx_stats = rx_stats_open();
    return run->rx_stats != NULL || FAIL(run->error, "no memory to count datagrams");
}

static bool open_payload(struct test_run *run, struct input *input)
{
    const struct settings *settings = run->settings;

    if (settings->workload->traits & REPLAYS)
        return read_ahead_open(settings, run->hooks->interrupted, &run->read_ahead, run->error);
    if (!pattern_init(&run->pattern, settings->size))
        return FAIL(run->error, "no memory for the payload");
    if (settings->workload->traits & COUNTS_LOSS)
        return prepare_datagrams(run);
    if (settings->file == NULL)
        return true;

    /* The peer verifies data about when it ACKs it, so it lags by little more than a buffer.
     * So does the release of zero-copy sends. */
    const size_t window =
        settings->verified || settings->zerocopy ? 2 * settings_send_buffer(settings) : 0;
    run->input = input;
    if (!input_open(input, settings->file, settings->size, window, run->error))
        return false;
    input->has_verifier = settings->verified;
    return true;
}

/* Closing the port undoes it. */
static bool register_payload(struct test_run *run, const struct port *port)
{
    const struct input *input = run->input;
    const uint8_t *bytes = input != NULL ? input->ring : run->pattern.bytes;
    const size_t length =
        input != NULL ? input->capacity : run->pattern.period + run->settings->size;

    return !run->settings->zerocopy ||
           library_ok(cw_region_register(port->nic, bytes, length, &run->region), run->error);
}

/* A share of the line rate is known only once the link is up. */
static double units_per_s(const struct test_run *run, const struct port *port)
{
    const struct rate *rate = &run->settings->rate;

    if (rate->unit == RATE_FRACTION && port->line_rate == 0)
        error_set(run->error, "--rate: this port has no line rate to take a share of; give bits "
                              "or frames per second");
    if (rate->unit == RATE_FRACTION)
        return rate->value * (double)port->line_rate;
    return rate->unit == RATE_MULTIPLE ? rate->value * (double)NS_PER_SECOND : rate->value;
}

static void choose_timed_datagrams(struct test_run *run)
{
    const struct settings *settings = run->settings;
    const double units_per_frame = settings->rate.unit == RATE_PACKETS
                                       ? 1
                                       : (double)wire_bits(settings_udp_overhead(settings) -
                                                           FRAME_CRC + run->sizes.payloads[0]);
    const uint64_t count =
        settings->bytes != UNLIMITED ? settings->bytes / settings->size : settings->count;

    latency_choose_stride(run->latency,
                          run->units_per_s / units_per_frame / (double)settings->queues,
                          share_of(count, settings->queues, 0));
}

/*
 * We cannot subtract these drops from the loss: they include duplicates and unrelated frames, and
 * belong to no particular sender.
 */
static void warn_of_own_drops(uint64_t dropped, uint64_t lost)
{
    if (dropped > 0 && lost > 0)
        warning_add("the receiver itself dropped %" PRIu64 ", so of the %" PRIu64
                    " lost, as few as %" PRIu64 " may be the network's; lower --rate",
                    dropped, lost, lost - RTE_MIN(lost, dropped));
}

static void warn_of_loss(const struct settings *settings, const struct result *result)
{
    const uint64_t lost = result_metrics(result).lost;

    if (settings->receiver != NULL && lost > 0 && result->peer.received == 0)
        warning_add("nothing arrived at --rx-port: check -H, --rx-ip, --ttl, and the device's "
                    "routes and MTU");
    else
        warn_of_own_drops(result->peer.rx_missed, lost);
}

static void count_datagrams(const struct test_run *run, struct result *result)
{
    const uint64_t now = ns_from_cycles(rte_rdtsc());

    if (result->has_peer) {
        rx_stats_read(run->rx_stats, now, &result->peer, NULL);
        result->peer.bytes_verified = run->settings->verified ? result->peer.bytes_received : 0;
        result->latency = *latency_histogram(run->latency);
        result->peer.jitter_us = 1e6 * seconds_from_cycles(1) * latency_jitter(run->latency);
        if (!(run->settings->workload->traits & SEARCHES))
            warn_of_loss(run->settings, result);
        return;
    }
    rx_stats_read(run->rx_stats, now, &result->sent.served, &result->senders);
    warn_of_own_drops(result->sent.served.rx_missed, result->sent.served.missing);
    if (result->sent.served.fragments > 0)
        warning_add("serve itself dropped %" PRIu64
                    " IP fragments, as coldwire does not reassemble, "
                    "so the loss of their datagrams is not the network's; send datagrams that fit "
                    "the path's MTU, or serve with --port kernel",
                    result->sent.served.fragments);
    for (uint32_t index = 0; index < result->senders.count; index++) {
        const struct remote_sender *sender = &result->senders.all[index];

        if (sender->state == SENDER_VANISHED)
            warning_add("the last datagram of sender %u never arrived, on one queue or more, so "
                        "not all of its "
                        "loss is counted",
                        sender->id);
    }
}

static void check_rate_reached(const struct result *result)
{
    const double scheduled = (double)result->sent.paced_units / result->units_per_s;
    const double taken = result_paced_seconds(result);

    if (result_reached_rate(result) || result->interrupted)
        return;
    if (result->settings.rate.unit != RATE_MULTIPLE)
        warning_add("--rate was not reached: the run made %.1f%% of it", 100 * scheduled / taken);
    else if (taken - scheduled > NOTICEABLE_LAG)
        warning_add("the capture's pace was not reached: %.3f s of it took %.3f s", scheduled,
                    taken);
}

static void check_tcp_delivery(const struct test_run *run, struct result *result)
{
    const struct sender_totals *sent = &result->sent;
    const uint64_t expected = sent->abandoned > 0 ? sent->bytes_acked : sent->bytes_sent;
    const uint64_t received = result->peer.bytes_received;

    if (result->has_peer && (received < expected || received > sent->bytes_sent))
        error_set(run->error, "the peer received %" PRIu64 " bytes", received);
    if (sent->abandoned > 0)
        warning_add("%" PRIu64 " transactions were unfinished a second after the end, and are not "
                    "counted: raise -l, or lower -P or -r",
                    sent->abandoned);
    if (run->input != NULL && sent->bytes_sent == run->settings->bytes &&
        input_peek(run->input, 1, run->error).iov_len > 0)
        warning_add("--bytes ended the run before the end of the file");
    if (error_is_set(run->error) && result->faults.too_big > 0)
        error_append(run->error, "; path-mtu= dropped %" PRIu64 " frames", result->faults.too_big);
    if (error_is_set(run->error) && result->start_time_ns != 0)
        error_append(run->error, "; %" PRIu64 " bytes acknowledged, of %" PRIu64 " accepted",
                     sent->bytes_acked, sent->bytes_sent);
}

static void check_replay_digest(struct result *result)
{
    if (result->wire_digest == result->sent.digest)
        result->peer.bytes_verified = result->sent.bytes_sent;
    else
        error_set(&result->error, "the frames on the wire differ from those of the capture");
}

static void check_result(const struct test_run *run, struct result *result)
{
    const uint32_t traits = run->settings->workload->traits;

    result->interrupted = *run->hooks->interrupted;
    if (run->rx_stats != NULL)
        count_datagrams(run, result);
    if ((traits & USES_UDP) && result->sent.served.connections > 0) {
        result->has_peer = true; /* iperf3 has reported. */
        result->peer = result->sent.served;
    }
    if ((traits & SENDS) && (traits & USES_TCP))
        check_tcp_delivery(run, result);
    if ((traits & REPLAYS) && run->settings->verified && !error_is_set(run->error))
        check_replay_digest(result);
    if (result->units_per_s != 0 && !(traits & SEARCHES) && !error_is_set(run->error))
        check_rate_reached(result);
}

bool run_once(const struct settings *settings, const struct run_hooks *hooks, struct result *result)
{
    struct test_run run = {.settings = settings, .hooks = hooks, .error = &result->error};
    const struct port_context context = {settings, run.error, hooks->interrupted, &run};
    struct port port = {0};
    struct receiver receiver = {0};
    struct input input = {0};

    *result = (struct result){.settings = *settings};
    run.receiver = settings->receiver != NULL ? &receiver : NULL;
    if (open_payload(&run, &input) && port_open(&port, &context) && register_payload(&run, &port) &&
        (run.receiver == NULL || receiver_open(&receiver, &run))) {
        port_await_link(&port);
        result->units_per_s = run.units_per_s = units_per_s(&run, &port);
        result->line_rate = port.line_rate;
        if (run.latency != NULL)
            choose_timed_datagrams(&run);
        supervise(&run, &port, result);
    }
    receiver_close(&receiver);
    port_close(&port);
    check_result(&run, result);

    input_close(&input);
    read_ahead_close(run.read_ahead);
    rx_stats_close(run.rx_stats);
    free(run.latency);
    pattern_fini(&run.pattern);
    return !error_is_set(&result->error);
}

bool run_fail_to_listen(struct test_run *run, uint16_t port, int status, const char *option)
{
    const char *cause = strerror(-status);

    if (status == -EADDRNOTAVAIL || status == -EAFNOSUPPORT)
        return FAIL(run->error,
                    "cannot listen on port %u: %s; give %s one of this machine's addresses", port,
                    cause, option);
    if (status == -ENODEV)
        return FAIL(run->error,
                    "cannot listen on port %u: %s; Linux has no route to the group, so give %s",
                    port, cause, option);
    return FAIL(run->error, "cannot listen on port %u: %s", port, cause);
}
