/* SPDX-License-Identifier: BSD-3-Clause */
#include "ports/port.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_common.h>

#include "base/clock.h"
#include "host/interface.h"

#define LINK_POLL_US 1000

/* The longest extent of a send buffer. Those at either end are only partly used. */
#define LARGEST_EXTENT (16 * KIB)
/* The ring holds on to acknowledged data until its completion is seen. */
#define HELD_BY_RING MIB
#define MIN_SEND_MEMORY (16 * MIB)
#define MAX_SHARED_SEND_MEMORY (256 * MIB)

/* The overhead of each buffer (mbuf, headroom and header buffer), and of each connection. */
#define BUFFER_OVERHEAD (2 * KIB)
#define CONNECTION_MEMORY (4 * KIB)
#define RX_MEMORY (16 * MIB)
#define DPDK_POOL_MEMORY (48 * MIB)
#define LARGEST_RX_RING UINT64_C(4096)

/*
 * A pool rations its last eighth, and logs that, so the need must fit the other seven. The total is
 * capped, so very many connections get less than the sum of their buffers.
 */
uint64_t port_send_memory(const struct settings *settings, uint64_t message)
{
    const uint64_t buffer = RTE_MIN(message, settings->sndbuf);
    const uint64_t each = buffer + 2 * RTE_MIN(2 * buffer + RTE_CACHE_LINE_SIZE, LARGEST_EXTENT);
    const uint64_t all = each * share_of(settings->connections, settings->queues, 0);
    const uint64_t shared = RTE_MIN(all, MAX_SHARED_SEND_MEMORY / settings->queues);
    /* Connections share the path, so buffers that size themselves grow by one path in all. */
    const uint64_t growth = 2 * (settings_send_buffer(settings) - settings->sndbuf);
    const uint64_t needed = RTE_MAX(shared, each) + growth + HELD_BY_RING;

    return RTE_MAX(needed * 8 / 7, MIN_SEND_MEMORY);
}

static uint64_t send_memory(const struct settings *settings)
{
    const bool transacts = settings->workload->traits & TRANSACTS;

    return port_send_memory(settings, transacts ? settings->rr_size.request : UNLIMITED);
}

/*
 * What can arrive while the sender is busy. In rr that is every response and the ACKs of every
 * request. In stream it is an ACK for each connection, and on a long path those of a whole window.
 */
static uint64_t frames_in_a_burst(const struct settings *settings)
{
    const uint64_t connections = share_of(settings->connections, settings->queues, 0);
    const uint64_t bytes = settings->rr_size.response + settings->rr_size.request / 2;

    if (settings->workload->traits & TRANSACTS)
        return (bytes / settings->mtu + 2) * connections;
    if (!(settings->workload->traits & SENDS))
        return 0;
    if (settings_downloads(settings))
        return LARGEST_RX_RING;
    return connections + (settings_send_buffer(settings) - settings->sndbuf) / settings->mtu / 2;
}

static uint32_t rx_ring(const struct settings *settings)
{
    const uint64_t frames = frames_in_a_burst(settings);
    const uint64_t wanted = RTE_MIN(rte_align64pow2(frames), LARGEST_RX_RING);
    return (uint32_t)RTE_MAX(wanted, (uint64_t)CW_DEFAULT_RING);
}

/*
 * One poll can hand a download a whole RX ring of data, and bulk data may pin only part of the
 * buffers beyond the ring. Other tests get 0, the library's default, which RX_MEMORY covers.
 */
static uint32_t rx_buffers(const struct settings *settings)
{
    return settings_downloads(settings) ? 3 * rx_ring(settings) : 0;
}

uint64_t port_queue_memory(const struct settings *settings)
{
    const uint64_t buffers = settings->ring + RTE_MAX(rx_ring(settings), rx_buffers(settings));
    const uint64_t rings = buffers * (settings->mtu + BUFFER_OVERHEAD);

    /* The factor of 5/4 covers the mempool's overhead. */
    return settings->queues * (send_memory(settings) * 5 / 4 + rings + RX_MEMORY +
                               settings->connections * CONNECTION_MEMORY);
}

static struct cw_port_config nic_config(const struct settings *settings)
{
    return (struct cw_port_config){
        .size = sizeof(struct cw_port_config),
        .queues = (uint32_t)settings->queues,
        .mtu = (uint32_t)settings->mtu,
        .disabled_offloads = (settings->no_tso ? CW_OFFLOAD_TSO : 0) |
                             (settings->no_csum_offload ? CW_OFFLOAD_CHECKSUM | CW_OFFLOAD_TSO : 0),
        .tx_ring = (uint32_t)settings->ring,
        .rx_ring = rx_ring(settings),
        .rx_buffers = rx_buffers(settings),
        .flush_thresh = (uint32_t)settings->flush_thresh,
        .flush_delay_ns = settings->flush_delay_ns,
        .copy_mode = settings->copy,
        .send_memory = send_memory(settings),
    };
}

static uint64_t extra_memory(const struct settings *settings)
{
    const struct port_kind *kind = settings->port_kind;

    return kind->extra_memory != NULL ? kind->extra_memory(settings) : 0;
}

uint64_t port_memory(const struct settings *settings)
{
    const struct port_kind *kind = settings->port_kind;
    const uint64_t pools = kind == &dpdk_port ? settings->queues * DPDK_POOL_MEMORY : 0;

    return kind == &kernel_port ? 0 : port_queue_memory(settings) + pools + extra_memory(settings);
}

bool port_start_eal(const struct settings *settings, struct error *error)
{
    const struct settings *second = settings->receiver;

    if (second != NULL && settings_on_kernel(second))
        second = NULL;
    if (settings_on_kernel(settings)) {
        if (second == NULL)
            return eal_start(settings, NULL, NULL, NULL, 0, error);
        settings = second;
        second = NULL;
    }

    /* The library reckons both ports by one config. Only in its MTU can the second be the larger.
     */
    struct cw_port_config config = nic_config(settings);
    if (second != NULL)
        config.mtu = RTE_MAX(config.mtu, (uint32_t)second->mtu);

    const uint64_t extra =
        settings->queues * settings->connections * CONNECTION_MEMORY + extra_memory(settings);
    return eal_start(settings, settings->port, second != NULL ? second->port : NULL, &config, extra,
                     error);
}

static bool open_iface(struct port *port)
{
    const struct settings *settings = port->context->settings;
    const struct address_text address = address_text_with_prefix(&settings->ip);
    const struct address_text gateway = address_text(&settings->gateway);
    const struct mac_setting *mac =
        settings->dst_mac.set ? &settings->dst_mac : &port->next_hop_mac;
    const struct cw_iface_config config = {
        .size = sizeof config,
        .address = address.text,
        .gateway = address_is_set(&settings->gateway) ? gateway.text : NULL,
        .vlan = (uint16_t)settings->vlan,
    };

    if (!library_ok(cw_iface_open(port->nic, &config, &port->iface), port->context->error))
        return false;
    if (settings->dst_mac.set && !address_is_set(settings_next_hop(settings)))
        return FAIL(port->context->error,
                    "--dst-mac: without -H, it needs a --gateway to belong to");
    return !mac->set ||
           library_ok(cw_iface_add_neighbour(
                          port->iface, address_text(settings_next_hop(settings)).text, mac->bytes),
                      port->context->error);
}

/* DPDK's drivers report a link on an interface that is down, and the model cannot see its TAP's. */
static bool interface_has_link(const struct link_settings *link)
{
    if (link->kind == LINK_OWN)
        return true;

    const struct interface_state state = interface_state(link->interface);
    return state.up && (state.has_carrier || link->kind == LINK_TAP);
}

static bool check_interface(struct port *port)
{
    const struct link_settings *link = &port->context->settings->link;

    if (link->kind == LINK_OWN)
        return true;

    const struct interface_state state = interface_state(link->interface);
    port->interface_drops = state.tx_dropped;
    return !state.exists || state.up ||
           FAIL(port->context->error, "the link %s is down: run `ip link set %s up`",
                link->interface, link->interface);
}

bool port_open(struct port *port, const struct port_context *context)
{
    const struct cw_port_config config = nic_config(context->settings);

    port->context = context;
    port->kind = context->settings->port_kind;
    return check_interface(port) && port->kind->open(port, &config) &&
           (port->nic == NULL || (context->settings->workload->traits & REPLAYS) ||
            open_iface(port));
}

bool port_service(struct port *port)
{
    const struct link_settings *link = &port->context->settings->link;
    const bool was_up = port->link_up;
    const int status = port->nic != NULL ? cw_port_service(port->nic) : 0;

    /*
     * After a TX hang, TCP retransmits what was lost. If the hang persists, --timeout ends the run.
     */
    if (status == -ETIMEDOUT && (port->context->settings->workload->traits & USES_TCP))
        warning_add("%s", cw_last_error());
    else if (!library_ok(status, port->context->error))
        return false;

    const bool far_side_up = port->kind->service == NULL || port->kind->service(port);
    port->link_up = far_side_up && port_info(port->nic).link_up && interface_has_link(link);
    if (was_up && !port->link_up) {
        port->link_was_lost = true;
        warning_add("the link%s%s went down during the run", link->kind != LINK_OWN ? " " : "",
                    link->interface);
    }
    return !error_is_set(port->context->error);
}

void port_await_link(struct port *port)
{
    const struct port_context *context = port->context;
    const struct link_settings *link = &context->settings->link;
    const uint64_t deadline = deadline_after(context->settings->timeout_ns);

    while (port_service(port) && !port->link_up) {
        if (*context->interrupted)
            error_set(context->error, "interrupted while there was no link");
        if (rte_rdtsc() > deadline) {
            const char *problem = port_info(port->nic).link_problem;

            if (!interface_has_link(link))
                error_set(context->error,
                          "the link %s has no carrier after %g s: check its cable, or that its far "
                          "end is up",
                          link->interface, seconds_from_ns(context->settings->timeout_ns));
            error_set(context->error, "no link after %g s: %s",
                      seconds_from_ns(context->settings->timeout_ns),
                      problem != NULL ? problem : "the far end has none");
        }
        port_step_inline(port);
        usleep(LINK_POLL_US);
    }
}

void port_finish(struct port *port, struct result *result)
{
    snprintf(result->driver, sizeof result->driver, "%s", port_info(port->nic).driver);
    for (; port->nic != NULL && result->offload_count < MAX_OFFLOADS; result->offload_count++) {
        struct cw_offload_info *info = &result->offloads[result->offload_count];

        info->size = sizeof *info;
        if (cw_port_get_offload(port->nic, result->offload_count, info) != 0)
            break;
    }
    if (port->kind->finish != NULL)
        port->kind->finish(port, result);
}

/* These were counted as sent before Linux refused them. */
static void take_from_wire(struct result *result, uint64_t frames)
{
    struct wire_totals *wire = &result->wire;

    frames = RTE_MIN(frames, wire->frames);
    if (frames == 0)
        return;
    wire->bits -= (uint64_t)((__uint128_t)wire->bits * frames / wire->frames);
    wire->frames -= frames;
    result->sent.refused += frames;
}

void port_count_refusals(struct port *port, struct result *result)
{
    const struct settings *settings = port->context->settings;
    const struct link_settings *link = &settings->link;
    struct error *error = port->context->error;
    const uint32_t drops = link_sends_through_linux(link)
                               ? interface_state(link->interface).tx_dropped - port->interface_drops
                               : 0;
    const bool link_lost = port->link_was_lost || !interface_has_link(link);

    result->sent.refused += port_stats(port).tx_errors + result->sent.queue.tx_discarded;
    /* A packet socket offers a dropped frame again, for ever if need be, so its drops lose none. */
    take_from_wire(result, link->kind == LINK_XDP_SOCKET ? drops : 0);
    take_from_wire(result, link->kind == LINK_TAP ? result->faults.undelivered : 0);

    const uint64_t refused = result->sent.refused;
    if (error_is_set(error)) {
        if (link_lost && link->kind != LINK_OWN && strstr(error->text, link->interface) == NULL)
            error_append(error, "; %s has lost its link", link->interface);
        else if (drops > 0 && !link_lost)
            error_append(
                error,
                "; Linux drops frames on %s, as it does if the far end of a veth has a lower MTU",
                link->interface);
    } else if (refused > 0 && link_lost && !(settings->workload->traits & USES_TCP)) {
        error_set(error, "the link%s%s went down, and %" PRIu64 " frames never left",
                  link->kind != LINK_OWN ? " " : "", link->interface, refused);
    } else if (refused > 0) {
        warning_add("%" PRIu64 " frames never left: %s", refused,
                    port->nic == NULL ? "Linux dropped them, as a full qdisc does; lower --rate"
                    : link->kind != LINK_OWN ? "the interface refused them; see `ip -s link`"
                                             : "the driver refused them, or a reset lost them");
    }
}

uint64_t port_tap_drops(const struct port *port)
{
    const struct link_settings *link = &port->context->settings->link;

    if (link->kind != LINK_TAP)
        return 0;
    return interface_state(link->interface).tx_dropped - port->interface_drops;
}

void port_close(struct port *port)
{
    if (port->kind == NULL)
        return;
    cw_iface_close(port->iface);
    if (port->kind->stop != NULL)
        port->kind->stop(port);
    library_ok(cw_port_close(port->nic), port->context->error);
    if (port->kind->close != NULL)
        port->kind->close(port);
}

struct cw_queue *port_queue(const struct port *port, uint32_t index)
{
    return port->nic != NULL ? cw_port_queue(port->nic, index) : NULL;
}

struct cw_port_stats port_stats(const struct port *port)
{
    struct cw_port_stats stats = {.size = sizeof stats};

    if (port->nic != NULL)
        cw_port_get_stats(port->nic, &stats);
    return stats;
}

struct cw_port_info port_info(const struct cw_port *nic)
{
    struct cw_port_info info = {
        .size = sizeof info, .driver = "kernel", .link_up = true, .numa_node = -1};

    if (nic != NULL)
        cw_port_get_info(nic, &info);
    return info;
}
