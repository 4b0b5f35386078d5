/* SPDX-License-Identifier: BSD-3-Clause */
#include "open/open.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include <rte_cycles.h>

#include <coldwire/ixgbe.h>

#include "base/error.h"
#include "base/fork.h"
#include "base/sized.h"
#include "ip/iface.h"
#include "open/devargs.h"

#define MODEL "model"

/* Matches loosely, so that a mistyped PCI address gets an error that shows the right format. */
static bool looks_like_pci(const char *text)
{
    return isxdigit((unsigned char)text[0]) && text[strspn(text, "0123456789abcdefABCDEF")] == ':';
}

static bool starts_with(const char *text, const char *word, char separator)
{
    const size_t length = strlen(word);

    return strncmp(text, word, length) == 0 && (text[length] == '\0' || text[length] == separator);
}

int parse_port_name(const char *name, struct parsed_name *parsed)
{
    *parsed = (struct parsed_name){.text = name, .spec.stall_after_ns = CW_NEVER};
    parsed->impairments.size = sizeof parsed->impairments;

    if (starts_with(name, MODEL, ',')) {
        parsed->spec.kind = CW_PORT_MODEL;
        return model_parse_keys(name + strlen(MODEL), parsed);
    }
    if (starts_with(name, "dpdk", ':')) {
        parsed->spec.kind = CW_PORT_DPDK;
        return devargs_check(name);
    }
    if (looks_like_pci(name)) {
        parsed->spec.kind = CW_PORT_CARD;
        return cw_ixgbe_check(name, 0, NULL) == -EINVAL ? -EINVAL : 0;
    }
    return FAIL(ENOENT,
                "'%.200s' is an unknown kind of port: give a PCI address, dpdk:DEVARGS or model; "
                "for a kernel interface, write dpdk:net_af_packet0,iface=NAME",
                name);
}

int cw_port_parse(const char *name, struct cw_port_spec *spec,
                  struct cw_model_impairments *impairments)
{
    struct parsed_name parsed;
    int status = parse_port_name(name, &parsed);

    if (status == 0 && spec != NULL)
        status = sized_export(spec, &parsed.spec, sizeof parsed.spec);
    if (status == 0 && impairments != NULL)
        status = sized_export(impairments, &parsed.impairments, sizeof parsed.impairments);
    return status;
}

static uint64_t no_time(void *context __rte_unused)
{
    return 0;
}

int import_port_config(struct cw_port_config *ours, const struct cw_port_config *theirs)
{
    struct cw_port scratch = {0};
    int status = sized_import(ours, sizeof *ours, theirs);

    /* The default clock needs the EAL, which may not be running yet. */
    ours->size = sizeof *ours;
    ours->clock.now_ns = no_time;
    if (status == 0)
        status = port_import_config(&scratch, ours);
    *ours = scratch.config;
    return status;
}

static int import_options(struct cw_open_config *options, const struct cw_open_config *theirs,
                          const struct parsed_name *name)
{
    const int status = sized_import(options, sizeof *options, theirs);

    if (status < 0)
        return status;
    if (options->flags & ~(uint32_t)(CW_OPEN_POLLING_ONLY | CW_OPEN_CALLER_STEPS))
        return FAIL(EINVAL, "flags is %#x, which is no mask of cw_open_flag", options->flags);
    if (options->vlan > MAX_VLAN)
        return FAIL(EINVAL, "vlan is %u: it must be from 0 to %d", options->vlan, MAX_VLAN);
    if (options->quirks != NULL && name->spec.kind != CW_PORT_DPDK)
        return FAIL(EINVAL, "quirks are for a port that starts with " DPDK_PREFIX);
    return 0;
}

int cw_port_open(const char *name, const struct cw_open_config *options,
                 const struct cw_port_config *config, struct cw_port **port)
{
    struct parsed_name parsed;
    struct cw_open_config ours;

    int status = fork_check_owner();
    if (status == 0)
        status = parse_port_name(name, &parsed);
    if (status == 0)
        status = import_options(&ours, options, &parsed);
    if (status != 0)
        return status;
    if (rte_get_tsc_hz() == 0)
        return FAIL(EINVAL, "DPDK is not running: call cw_eal_start() or rte_eal_init() first");

    if (parsed.spec.kind == CW_PORT_MODEL)
        status = open_model(&parsed, &ours, config, port);
    else if (parsed.spec.kind == CW_PORT_DPDK)
        status = open_dpdk(&parsed, &ours, config, port);
    else
        status = cw_ixgbe_open(name, config, port);
    if (status == 0)
        fork_isolate_children();
    return status;
}
