/* SPDX-License-Identifier: BSD-3-Clause */
#include "ethdev/kernel.h"

#include <dirent.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_kvargs.h>

#include "base/error.h"

#define DEFAULT_RING_FRAME 2048U

static uint32_t interface_mtu(uint32_t if_index)
{
    struct ifreq request;
    const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return UINT32_MAX;

    const bool known =
        if_indextoname(if_index, request.ifr_name) != NULL && ioctl(fd, SIOCGIFMTU, &request) == 0;
    close(fd);
    return known ? (uint32_t)request.ifr_mtu : UINT32_MAX;
}

static uint32_t ring_mtu(const char *arguments)
{
    struct rte_kvargs *pairs = rte_kvargs_parse(arguments, NULL);
    const char *text = pairs != NULL ? rte_kvargs_get(pairs, "framesz") : NULL;
    const uint32_t size = text != NULL ? (uint32_t)strtoul(text, NULL, 10) : DEFAULT_RING_FRAME;

    rte_kvargs_free(pairs);
    return size > RING_FRAME_OVERHEAD ? size - RING_FRAME_OVERHEAD : 0;
}

uint32_t kernel_max_mtu(const struct members *members)
{
    uint32_t mtu = UINT32_MAX;

    for (const struct member *member = members->at; member < members->at + members->count;
         member++) {
        if (member->quirks & QUIRK_KERNEL_INTERFACE)
            mtu = RTE_MIN(mtu, interface_mtu(member->if_index));
        if (member->quirks & QUIRK_PACKET_SOCKET)
            mtu = RTE_MIN(mtu, ring_mtu(member->arguments));
    }
    return mtu;
}

static int socket_option(int fd, int level, int name)
{
    int value;

    return getsockopt(fd, level, name, &value, &(socklen_t){sizeof value}) == 0 ? value : -1;
}

/* PACKET_LOSS concerns only a TX ring, so it tells the driver's sockets from a capture's. */
static bool is_drivers_socket(int fd, uint32_t if_index)
{
    struct sockaddr_ll address = {0};

    return getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0 &&
           address.sll_family == AF_PACKET && address.sll_ifindex == (int)if_index &&
           socket_option(fd, SOL_PACKET, PACKET_LOSS) == 1;
}

/*
 * No call of DPDK's reveals the socket. But the driver opens one for each queue, in order, so the
 * nth on its interface belongs to queue n. With more than it has queues, some are another port's.
 */
bool packet_socket_find(const struct member *member, uint16_t queue_id, struct packet_socket *found)
{
    struct rte_eth_dev_info info;
    uint32_t count = 0;

    DIR *files =
        rte_eth_dev_info_get(member->port_id, &info) == 0 ? opendir("/proc/self/fd") : NULL;
    if (files == NULL)
        return false;

    for (const struct dirent *file; (file = readdir(files)) != NULL;) {
        const int fd = file->d_name[0] != '.' ? (int)strtol(file->d_name, NULL, 10) : -1;

        if (is_drivers_socket(fd, member->if_index) && count++ == queue_id)
            *found = (struct packet_socket){fd, socket_option(fd, SOL_SOCKET, SO_SNDBUF) / 2 - 1};
    }
    closedir(files);
    return count == info.max_tx_queues && queue_id < count;
}

void packet_sockets_find(struct packet_sockets *sockets, const struct members *members,
                         uint16_t queue_id)
{
    for (const struct member *member = members->at; member < members->at + members->count;
         member++) {
        if (!(member->quirks & QUIRK_PACKET_SOCKET))
            continue;
        if (packet_socket_find(member, queue_id, &sockets->at[sockets->count]))
            sockets->count++;
        else
            LOG(WARNING,
                "sends may block on DPDK port %u, whose socket was not found: that needs /proc, "
                "and one port for each interface",
                member->port_id);
    }
}

/* A burst adds to a socket's buffer only as its last step, so the answer holds until then. */
bool packet_sockets_are_writable(const struct packet_sockets *sockets)
{
    for (uint32_t i = 0; i < sockets->count; i++) {
        int queued;

        if (ioctl(sockets->at[i].fd, SIOCOUTQ, &queued) == 0 &&
            queued >= sockets->at[i].writable_below)
            return false;
    }
    return true;
}

ssize_t packet_sockets_push(const struct packet_sockets *sockets)
{
    ssize_t total = 0;
    bool refused = false;

    for (uint32_t i = 0; i < sockets->count; i++) {
        const ssize_t sent = send(sockets->at[i].fd, NULL, 0, MSG_DONTWAIT);

        if (sent >= 0)
            total += sent;
        else
            refused |= errno == EAGAIN || errno == ENOBUFS;
    }
    return total == 0 && refused ? -EAGAIN : total;
}

uint64_t packet_sockets_take_drops(const struct packet_sockets *sockets)
{
    uint64_t drops = 0;

    for (uint32_t i = 0; i < sockets->count; i++) {
        struct tpacket_stats stats;

        if (getsockopt(sockets->at[i].fd, SOL_PACKET, PACKET_STATISTICS, &stats,
                       &(socklen_t){sizeof stats}) == 0)
            drops += stats.tp_drops;
    }
    return drops;
}
