/* SPDX-License-Identifier: BSD-3-Clause */
/* The state of an interface. While a stack is open, only `steering` and the last fields change. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>

#include <coldwire/iface.h>

#include "base/siphash.h"
#include "ip/addr_cache.h"
#include "ip/address.h"
#include "ip/group.h"

#define IFACE_MAX_ADDRESSES 16
#define IPV6_MIN_MTU 1280
#define MAX_VLAN 4094

struct subnet {
    struct ip_address address; /* Our own address in the subnet. */
    uint32_t prefix;           /* The prefix length, counted over all 128 bits. */
};

struct cw_iface {
    struct cw_port *port;
    struct steering *steering; /* One for each queue. */
    uint32_t queue_count;
    struct rte_ether_addr mac;
    uint16_t vlan; /* 0 for none. */
    uint16_t mtu;
    bool no_arp_replies;
    bool no_resets;
    uint32_t subnet_count;
    struct subnet subnets[IFACE_MAX_ADDRESSES];
    struct ip_address gateways[2]; /* Indexed by address_is_ipv4(). All zeros for none. */
    struct siphash_key secret;
    struct groups groups;
    struct addr_cache neighbours;
    struct addr_cache path_mtus;
    struct addr_cache udp_path_mtus;     /* From errors about datagrams, which are easy to forge. */
    _Atomic uint64_t syn_cookies_expire; /* When the latest SYN cookie of any stack does. */
};

struct route {
    struct ip_address source;
    struct ip_address next_hop;
    bool to_group; /* A broadcast or multicast, which needs no neighbour. */
};

enum secret_use {
    SECRET_TABLES,
    SECRET_PORTS,
    SECRET_SEQUENCE,
    SECRET_SYN_COOKIES,
    SECRET_REPORTS,
};

bool iface_has_address(const struct cw_iface *iface, const struct ip_address *address);

/* Whether it is 255.255.255.255, or the broadcast address of one of our subnets. */
bool iface_is_broadcast(const struct cw_iface *iface, const struct ip_address *address);

bool iface_is_on_link(const struct cw_iface *iface, const struct ip_address *address);

/* Chooses the source address and the next hop. Returns 0 or -ENETUNREACH. */
int iface_route(const struct cw_iface *iface, const struct ip_address *destination,
                struct route *route);

/* Hashes a flow with the interface's secret key. Each `use` gives an independent result. */
uint64_t iface_secret_of(const struct cw_iface *iface, enum secret_use use,
                         const struct flow *flow);
