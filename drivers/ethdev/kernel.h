/* SPDX-License-Identifier: BSD-3-Clause */
/* Workarounds for the DPDK drivers that send through a kernel interface. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "ethdev/members.h"

/*
 * What a frame of net_af_packet's rings holds besides an IP packet. In the RX ring the IP header
 * starts at 80, and a VLAN tag may come on top. TX needs less.
 */
#define RING_FRAME_OVERHEAD 84U

/* The largest MTU that the members' interfaces and rings carry. They drop the rest in silence. */
uint32_t kernel_max_mtu(const struct members *members);

/*
 * The sockets under one queue of net_af_packet. That driver sleeps in poll() if its ring fills
 * while the socket's buffer is half full. And frames that the kernel leaves in the ring, for lack
 * of buffer, stay there until the next burst.
 */
struct packet_sockets {
    uint32_t count;
    struct packet_socket {
        int fd;
        int writable_below; /* Bytes in the socket's buffer. */
    } at[RTE_MAX_ETHPORTS];
};

/* The socket of one member's queue, which both sends and receives. False if it is not found. */
bool packet_socket_find(const struct member *member, uint16_t queue_id,
                        struct packet_socket *found);

void packet_sockets_find(struct packet_sockets *sockets, const struct members *members,
                         uint16_t queue_id);

/* Whether a burst is sure to return at once. */
bool packet_sockets_are_writable(const struct packet_sockets *sockets);

/* Asks the kernel to send what is left in the rings. Bytes sent; 0 if none were left; -EAGAIN. */
ssize_t packet_sockets_push(const struct packet_sockets *sockets);

/* Frames that found a receive ring full since the last call, or since the driver last asked. */
uint64_t packet_sockets_take_drops(const struct packet_sockets *sockets);
