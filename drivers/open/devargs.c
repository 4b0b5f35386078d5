/* SPDX-License-Identifier: BSD-3-Clause */
#include "open/devargs.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>
#include <rte_ether.h>
#include <rte_kvargs.h>
#include <rte_pci.h>
#include <rte_uuid.h>

#include "base/error.h"
#include "ethdev/kernel.h"

#define RING_PAGE 4096U
/* The rings are locked in memory, so keep each within twice its default size. */
#define RING_BYTES (UINT64_C(2) << 20)

/* Drivers that create their queues at probe time, and the argument that sets how many. */
static const struct {
    const char *driver;
    const char *key;
} queue_keys[] = {
    {"net_af_packet", "qpairs="},
    {"net_af_xdp", "queue_count="},
};

static bool is_pci_address(const char *text)
{
    struct rte_pci_addr address;

    return text != NULL && rte_pci_addr_parse(text, &address) == 0;
}

bool devargs_is_driver(const struct devargs *devargs, const char *driver)
{
    return strncmp(devargs->name, driver, strlen(driver)) == 0;
}

/* Copies the value of a device argument, or an empty string. */
static void find_argument(const char *text, const char *key, char *value, size_t size)
{
    const char *arguments = strchr(text, ',');
    struct rte_kvargs *pairs = arguments != NULL ? rte_kvargs_parse(arguments + 1, NULL) : NULL;
    const char *found = pairs != NULL ? rte_kvargs_get(pairs, key) : NULL;

    snprintf(value, size, "%s", found != NULL ? found : "");
    rte_kvargs_free(pairs);
}

static bool sizes_its_ring(const char *text)
{
    return strstr(text, "framesz=") || strstr(text, "blocksz=") || strstr(text, "framecnt=");
}

/* The default ring holds no jumbo frame. The driver needs frames that fill a block exactly. */
static void size_packet_ring(struct devargs *devargs, uint32_t mtu)
{
    const uint32_t frame = RTE_ALIGN_CEIL(mtu + RING_FRAME_OVERHEAD, RING_PAGE);
    const size_t used = strlen(devargs->text);
    char size[16];

    if (mtu > RTE_ETHER_MTU && !sizes_its_ring(devargs->text))
        snprintf(devargs->text + used, sizeof devargs->text - used,
                 ",framesz=%u,blocksz=%u,framecnt=%" PRIu64, frame, frame, RING_BYTES / frame);
    find_argument(devargs->text, "framesz", size, sizeof size);
    devargs->ring_frame = (uint32_t)strtoul(size, NULL, 10);
}

struct devargs devargs_of(const char *port_name, uint32_t queues, uint32_t mtu)
{
    const char *typed = port_name + strlen(DPDK_PREFIX);
    struct devargs devargs = {0};
    const size_t name_length = strcspn(typed, ",");
    struct rte_pci_addr address;
    rte_uuid_t uuid;

    snprintf(devargs.name, sizeof devargs.name, "%.*s", (int)name_length, typed);
    devargs.is_pci = rte_pci_addr_parse(devargs.name, &address) == 0;
    devargs.is_virtual = !devargs.is_pci && rte_uuid_parse(devargs.name, uuid) != 0;

    /* As DPDK names them: a PCI address with its domain, and a UUID in lower case. */
    if (devargs.is_pci)
        rte_pci_device_name(&address, devargs.name, sizeof devargs.name);
    else if (!devargs.is_virtual)
        rte_uuid_unparse(uuid, devargs.name, sizeof devargs.name);

    snprintf(devargs.text, sizeof devargs.text, "%s%s", devargs.name, typed + name_length);
    for (size_t i = 0; i < RTE_DIM(queue_keys); i++) {
        if (devargs_is_driver(&devargs, queue_keys[i].driver) && !strstr(typed, queue_keys[i].key))
            snprintf(devargs.text, sizeof devargs.text, "%s,%s%u", typed, queue_keys[i].key,
                     queues);
    }
    if (devargs_is_driver(&devargs, "net_af_packet"))
        size_packet_ring(&devargs, mtu);
    return devargs;
}

int devargs_check(const char *port_name)
{
    if (strlen(port_name) >= MAX_DEVARGS)
        return FAIL(EINVAL, "the port's name is too long");
    if (strpbrk(port_name, " \t\r\n") != NULL)
        return FAIL(EINVAL, "%.300s: device arguments cannot contain spaces", port_name);
    if (strlen(port_name) <= strlen(DPDK_PREFIX) || port_name[strlen(DPDK_PREFIX)] == ',')
        return FAIL(EINVAL, "%.300s: name a device, as in dpdk:net_af_packet0,iface=eth0",
                    port_name);

    const struct devargs devargs = devargs_of(port_name, 1, RTE_ETHER_MTU);
    if (devargs.is_virtual && !devargs_is_driver(&devargs, "net_") &&
        !devargs_is_driver(&devargs, "eth_"))
        return FAIL(EINVAL,
                    "%.300s: not a PCI address, a VMBus UUID or a virtual device; for a kernel "
                    "interface, write dpdk:net_af_packet0,iface=NAME",
                    port_name);
    return 0;
}

/* Writes an -a argument for each PCI member of a bond, and returns how many it wrote. */
static uint32_t allow_pci_members(const struct devargs *devargs, FILE *words)
{
    const char *arguments = strchr(devargs->text, ',');
    struct rte_kvargs *pairs = arguments != NULL ? rte_kvargs_parse(arguments + 1, NULL) : NULL;
    uint32_t allowed = 0;

    for (unsigned i = 0; pairs != NULL && i < pairs->count; i++) {
        const struct rte_kvargs_pair *pair = &pairs->pairs[i];

        if ((strcmp(pair->key, "slave") == 0 || strcmp(pair->key, "member") == 0) &&
            is_pci_address(pair->value)) {
            fprintf(words, " -a %s", pair->value);
            allowed++;
        }
    }
    rte_kvargs_free(pairs);
    return allowed;
}

uint32_t devargs_allow_devices(const char *port_name, FILE *words)
{
    const struct devargs devargs = devargs_of(port_name, 1, RTE_ETHER_MTU);

    if (devargs.is_virtual)
        return allow_pci_members(&devargs, words);
    fprintf(words, " -a %s", devargs.text);
    return 1;
}
