/* SPDX-License-Identifier: BSD-3-Clause */
#include "ip/iface.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#include <rte_malloc.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/sized.h"
#include "port/driver.h"
#include "stack/steering.h"

bool iface_has_address(const struct cw_iface *iface, const struct ip_address *address)
{
    for (uint32_t i = 0; i < iface->subnet_count; i++) {
        if (address_equal(&iface->subnets[i].address, address))
            return true;
    }
    return false;
}

/* The most specific of our subnets that holds the address. */
static const struct subnet *subnet_of(const struct cw_iface *iface,
                                      const struct ip_address *address)
{
    const struct subnet *best = NULL;

    for (uint32_t i = 0; i < iface->subnet_count; i++) {
        const struct subnet *subnet = &iface->subnets[i];

        if (address_is_ipv4(&subnet->address) == address_is_ipv4(address) &&
            address_in_prefix(address, &subnet->address, subnet->prefix) &&
            (best == NULL || subnet->prefix > best->prefix))
            best = subnet;
    }
    return best;
}

/* Chooses a source for an address outside our subnets, preferring wider scope (RFC 6724, 5). */
static const struct subnet *subnet_of_family(const struct cw_iface *iface,
                                             const struct ip_address *address)
{
    const struct subnet *best = NULL;

    for (uint32_t i = 0; i < iface->subnet_count; i++) {
        const struct subnet *subnet = &iface->subnets[i];

        if (address_is_ipv4(&subnet->address) == address_is_ipv4(address) &&
            (best == NULL || address_is_link_local(&best->address)))
            best = subnet;
    }
    return best;
}

bool iface_is_on_link(const struct cw_iface *iface, const struct ip_address *address)
{
    return address_is_link_local(address) || subnet_of(iface, address) != NULL ||
           address_equal(address, &iface->gateways[address_is_ipv4(address)]);
}

/* Subnets of one or two addresses have no broadcast address (RFC 3021). */
static bool is_broadcast_of(const struct subnet *subnet, const struct ip_address *address)
{
    if (!address_is_ipv4(address) || subnet->prefix >= IPV4_PREFIX_OFFSET + 31)
        return false;

    const uint32_t host_bits = UINT32_MAX >> (subnet->prefix - IPV4_PREFIX_OFFSET);
    return (rte_be_to_cpu_32(address->words[3]) & host_bits) == host_bits;
}

bool iface_is_broadcast(const struct cw_iface *iface, const struct ip_address *address)
{
    if (!address_is_ipv4(address))
        return false;

    const struct subnet *subnet = subnet_of(iface, address);
    return address->words[3] == UINT32_MAX || (subnet != NULL && is_broadcast_of(subnet, address));
}

int iface_route(const struct cw_iface *iface, const struct ip_address *destination,
                struct route *route)
{
    if (address_is_unspecified(destination) || iface_has_address(iface, destination))
        return -ENETUNREACH;

    const struct subnet *subnet = subnet_of(iface, destination);
    route->next_hop = *destination;
    route->to_group = !address_is_unicast(destination) ||
                      (subnet != NULL && is_broadcast_of(subnet, destination));
    if (subnet == NULL && !route->to_group && !address_is_link_local(destination)) {
        route->next_hop = iface->gateways[address_is_ipv4(destination)];
        if (address_is_unspecified(&route->next_hop))
            return -ENETUNREACH;
        if (!address_is_link_local(&route->next_hop))
            subnet = subnet_of(iface, &route->next_hop);
    }
    if (subnet == NULL)
        subnet = subnet_of_family(iface, destination);
    if (subnet == NULL)
        return -ENETUNREACH;
    route->source = subnet->address;
    return 0;
}

uint64_t iface_secret_of(const struct cw_iface *iface, enum secret_use use, const struct flow *flow)
{
    const struct {
        struct flow flow;
        uint32_t use;
    } input = {*flow, use};

    return siphash(&iface->secret, &input, sizeof input);
}

static int check_no_stack(const struct cw_iface *iface)
{
    for (uint32_t index = 0; index < iface->queue_count; index++) {
        if (steering_has_stack(&iface->steering[index]))
            return FAIL(EBUSY, "queue %u has a stack: set the interface up before that", index);
    }
    return 0;
}

static int parse_subnet(const char *text, struct subnet *subnet)
{
    char address[INET6_ADDRSTRLEN];
    const char *slash = strchr(text, '/');

    if (slash == NULL || !isdigit((unsigned char)slash[1]))
        return FAIL(EINVAL, "address '%s' lacks a prefix length: write it like 192.0.2.1/24", text);
    const int length = snprintf(address, sizeof address, "%.*s", (int)(slash - text), text);
    if ((size_t)length >= sizeof address || !address_parse(address, &subnet->address))
        return FAIL(EINVAL, "'%s' is not an IPv4 or IPv6 address", text);

    char *end;
    const unsigned long prefix = strtoul(slash + 1, &end, 10);
    const uint32_t offset = address_is_ipv4(&subnet->address) ? IPV4_PREFIX_OFFSET : 0;
    if (*end != '\0' || prefix > 128 - offset)
        return FAIL(EINVAL, "the prefix length of '%s' must be 0 to %u", text, 128 - offset);
    subnet->prefix = offset + (uint32_t)prefix;
    if (!address_is_unicast(&subnet->address) || is_broadcast_of(subnet, &subnet->address))
        return FAIL(EINVAL, "'%s' is not the address of one host", text);
    return 0;
}

int cw_iface_add_address(struct cw_iface *iface, const char *address)
{
    struct subnet subnet;

    if (address == NULL)
        return FAIL(EINVAL, "no address was given");
    int status = check_no_stack(iface);
    if (status == 0)
        status = parse_subnet(address, &subnet);
    if (status != 0)
        return status;
    if (!address_is_ipv4(&subnet.address) && iface->mtu < IPV6_MIN_MTU)
        return FAIL(EINVAL, "IPv6 needs an MTU of %d, but the port's is %u", IPV6_MIN_MTU,
                    iface->mtu);
    if (iface_has_address(iface, &subnet.address))
        return FAIL(EEXIST, "the interface already has the address '%s'", address);
    if (iface->subnet_count == IFACE_MAX_ADDRESSES)
        return FAIL(ENOSPC, "an interface has at most %d addresses", IFACE_MAX_ADDRESSES);
    if (!address_is_ipv4(&subnet.address))
        status = groups_add_address(iface, &subnet.address);
    if (status == 0)
        iface->subnets[iface->subnet_count++] = subnet;
    return status;
}

/* A /32 or /128 has no subnet, so its gateway has to lie outside, as with `ip route ... onlink`. */
static bool has_host_address(const struct cw_iface *iface, bool ipv4)
{
    for (uint32_t i = 0; i < iface->subnet_count; i++) {
        if (iface->subnets[i].prefix == 128 && address_is_ipv4(&iface->subnets[i].address) == ipv4)
            return true;
    }
    return false;
}

int cw_iface_set_gateway(struct cw_iface *iface, const char *gateway)
{
    struct ip_address address;

    const int status = check_no_stack(iface);
    if (status < 0)
        return status;
    if (gateway == NULL)
        return FAIL(EINVAL, "no gateway was given");
    if (!address_parse(gateway, &address))
        return FAIL(EINVAL, "gateway '%s' is not an IPv4 or IPv6 address", gateway);
    if (subnet_of_family(iface, &address) == NULL)
        return FAIL(EINVAL, "gateway '%s' needs an address of its family on the interface",
                    gateway);
    if (!(iface_is_on_link(iface, &address) ||
          has_host_address(iface, address_is_ipv4(&address))) ||
        !address_is_unicast(&address) || iface_is_broadcast(iface, &address) ||
        iface_has_address(iface, &address))
        return FAIL(EINVAL, "gateway '%s' is not another host in a subnet of the interface",
                    gateway);
    iface->gateways[address_is_ipv4(&address)] = address;
    return 0;
}

int cw_iface_add_neighbour(struct cw_iface *iface, const char *address, const uint8_t mac[6])
{
    struct cache_entry entry = {.expires = CW_NEVER};

    if (address == NULL || mac == NULL)
        return FAIL(EINVAL, "a neighbour needs both an IP and a MAC address");
    if (!address_parse(address, &entry.address))
        return FAIL(EINVAL, "neighbour '%s' is not an IPv4 or IPv6 address", address);
    memcpy(&entry.mac, mac, sizeof entry.mac);
    if (!addr_cache_store(&iface->neighbours, &entry))
        return FAIL(ENOSPC, "the interface has no room for another static neighbour");

    /* A stack whose mailbox is full finds the entry when it next retries its look-up. */
    steering_invalidate_dsts(iface);
    steering_broadcast(iface, NULL,
                       &(struct message){.kind = MESSAGE_NEIGHBOUR, .neighbour = entry});
    return 0;
}

static int choose_secret(struct cw_iface *iface, uint64_t seed)
{
    iface->secret = (struct siphash_key){{seed, ~seed}};
    if (seed == 0 && getrandom(&iface->secret, sizeof iface->secret, 0) != sizeof iface->secret)
        return FAIL(EIO, "the kernel gave no random bytes: %s", strerror(errno));

    const uint64_t tables = iface_secret_of(iface, SECRET_TABLES, &(struct flow){0});
    addr_cache_init(&iface->neighbours, (uint32_t)tables);
    addr_cache_init(&iface->path_mtus, (uint32_t)tables);
    addr_cache_init(&iface->udp_path_mtus, (uint32_t)tables);
    return 0;
}

static int set_up(struct cw_iface *iface, struct cw_port *port,
                  const struct cw_iface_config *config)
{
    iface->port = port;
    memcpy(&iface->mac, port->info.mac, sizeof iface->mac);
    iface->vlan = config->vlan;
    iface->mtu = (uint16_t)port->info.mtu;
    iface->no_arp_replies = config->no_arp_replies;
    iface->no_resets = config->no_resets;

    groups_init(&iface->groups, (uint32_t)RTE_MIN(config->max_groups, (uint64_t)UINT32_MAX),
                config->all_multicast);

    int status = choose_secret(iface, config->seed);
    if (status == 0)
        status = steering_create(iface);
    if (status == 0 && config->address != NULL)
        status = cw_iface_add_address(iface, config->address);
    if (status == 0 && config->gateway != NULL)
        status = cw_iface_set_gateway(iface, config->gateway);
    return status;
}

static void destroy(struct cw_iface *iface)
{
    groups_fini(iface);
    steering_destroy(iface);
    rte_free(iface);
}

int cw_iface_open(struct cw_port *port, const struct cw_iface_config *config,
                  struct cw_iface **iface)
{
    struct cw_iface_config settings;

    *iface = NULL;
    int status = sized_import(&settings, sizeof settings, config);
    if (status < 0)
        return status;
    if (settings.vlan > MAX_VLAN)
        return FAIL(EINVAL, "VLAN %u is not within 1 to %d", settings.vlan, MAX_VLAN);
    if (settings.all_multicast > 1)
        return FAIL(EINVAL, "all_multicast must be 0 or 1");

    struct cw_iface *fresh = rte_zmalloc_socket(NULL, sizeof *fresh, 0, port->info.numa_node);
    if (fresh == NULL)
        return FAIL(ENOMEM, "no DPDK memory for an interface: give the EAL more (-m)");
    status = set_up(fresh, port, &settings);
    /* With two interfaces a queue could get two stacks, which would drop each other's frames. */
    if (status == 0 && port->has_iface)
        status = FAIL(EBUSY, "the port already has an interface: add the address to that one");
    if (status < 0) {
        destroy(fresh);
        return status;
    }
    port->has_iface = true;
    *iface = fresh;
    return 0;
}

void cw_iface_close(struct cw_iface *iface)
{
    if (iface == NULL || fork_check_owner() < 0)
        return;
    for (uint32_t index = 0; index < iface->queue_count; index++) {
        if (steering_has_stack(&iface->steering[index])) {
            REFUSE(EBUSY, "cw_iface_close: queue %u still has a stack: call cw_stack_close first",
                   index);
            return;
        }
    }
    iface->port->has_iface = false;
    destroy(iface);
}
