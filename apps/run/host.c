/* SPDX-License-Identifier: BSD-3-Clause */
#include "host.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>

static bool is_same(const struct sockaddr *name, const struct in6_addr *ours)
{
    if (name->sa_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&((const struct sockaddr_in6 *)name)->sin6_addr, ours);
    return name->sa_family == AF_INET && IN6_IS_ADDR_V4MAPPED(ours) &&
           ((const struct sockaddr_in *)name)->sin_addr.s_addr == ours->s6_addr32[3];
}

/* Local clients would still be answered, by the program's sockets in the kernel. */
static void warn_if_shared(const struct settings *settings, const struct ifaddrs *entry)
{
    for (uint32_t i = 0; i < settings->subnet_count; i++) {
        if (is_same(entry->ifa_addr, &settings->subnets[i].address))
            fprintf(stderr,
                    "coldwire-run: Linux has the address of --ip %s on %s, so what this machine "
                    "sends there stays in the kernel: give coldwire an address of its own\n",
                    settings->subnets[i].text, entry->ifa_name);
    }
}

void host_warn_of_mistakes(const struct settings *settings, const char *tap)
{
    struct ifaddrs *all;

    if (getifaddrs(&all) != 0)
        return;
    for (const struct ifaddrs *entry = all; entry != NULL; entry = entry->ifa_next) {
        if (entry->ifa_addr == NULL)
            continue;
        warn_if_shared(settings, entry);
        if (entry->ifa_addr->sa_family == AF_PACKET && strcmp(entry->ifa_name, tap) == 0 &&
            !(entry->ifa_flags & IFF_UP))
            fprintf(stderr, "coldwire-run: %s is down: run `ip link set %s up`\n", tap, tap);
    }
    freeifaddrs(all);
}
