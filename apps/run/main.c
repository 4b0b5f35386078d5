/* SPDX-License-Identifier: BSD-3-Clause */
/* coldwire-run: checks the options and the program, and execs it with the layer preloaded. */
#include <errno.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <coldwire/ixgbe.h>
#include <coldwire/open.h>

#include "host.h"
#include "program.h"
#include "settings.h"
#include "stats.h"

#define LAYER "libcoldwire-run.so"

/* The last two are the shell's. */
enum {
    FAILED = 1,
    BAD_USAGE = 2,
    CANNOT_RUN = 126,
    NOT_FOUND = 127
};

static const char usage[] =
    "usage: coldwire-run [OPTION...] --ip ADDR/LEN -- PROGRAM [ARG...]\n"
    "Runs an unmodified program with its TCP and UDP on coldwire.\n"
    "\n"
    "      --port=PORT          a card's PCI address, dpdk:DEVARGS or model[,KEY=VALUE...] "
    "(model)\n"
    "      --ip=ADDR/LEN        our address; repeat it for more\n"
    "      --gateway=ADDR       the router to peers off the link; one for each family\n"
    "      --vlan=ID            tag every frame\n"
    "      --mtu=N              largest IP packet (1500)\n"
    "      --nocache            copy payloads with streaming stores; short for --copy=nocache\n"
    "      --copy=MODE          cached (default), nocache, or auto: whichever proves cheaper\n"
    "      --flush-thresh=N     frames per tail write (8)\n"
    "  -C, --congestion=NAME    cubic (default), bbr or dctcp\n"
    "      --max-connections=N  most TCP connections at once (8192)\n"
    "      --drain=SECONDS      how long an exit waits for peers to take what was sent (10)\n"
    "      --stats=FILE         write the counters there at exit, as JSON\n"
    "      --eal='ARGS'         more arguments for DPDK\n"
    "  -h, --help               print this text\n"
    "      --version            print the version\n"
    "\n"
    "Example:\n"
    "  coldwire-run --port model,tap=tap0 --ip 192.0.2.1/24 -- \\\n"
    "      redis-server --protected-mode no\n";

static const struct option options[] = {
    {"congestion", required_argument, NULL, 'C'}, {"port", required_argument, NULL, 0},
    {"ip", required_argument, NULL, 0},           {"gateway", required_argument, NULL, 0},
    {"vlan", required_argument, NULL, 0},         {"mtu", required_argument, NULL, 0},
    {"nocache", no_argument, NULL, 'n'},          {"copy", required_argument, NULL, 0},
    {"flush-thresh", required_argument, NULL, 0}, {"max-connections", required_argument, NULL, 0},
    {"drain", required_argument, NULL, 0},        {"stats", required_argument, NULL, 's'},
    {"eal", required_argument, NULL, 0},          {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},          {0},
};

static struct settings settings;

__attribute__((format(printf, 2, 3))) static _Noreturn void quit(int status, const char *format,
                                                                 ...)
{
    va_list arguments;

    fputs("coldwire-run: ", stderr);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(status);
}

/* Sets a variable to the three texts, one after the other. */
static void set_variable(const char *name, const char *first, const char *second, const char *third)
{
    char *value;

    if (asprintf(&value, "%s%s%s", first, second, third) < 0 || setenv(name, value, 1) != 0)
        quit(FAILED, "out of memory");
    free(value);
}

static void set(const char *name, const char *value)
{
    const char *needs = settings_set(&settings, name, value);
    const char *earlier = getenv(SETTINGS_VARIABLE);
    char line[PATH_MAX + 32];

    if (needs != NULL)
        quit(BAD_USAGE, "--%s needs %s, not '%.*s'", name, needs, (int)strcspn(value, "\n"), value);
    snprintf(line, sizeof line, "%s=%s", name, value);
    set_variable(SETTINGS_VARIABLE, earlier != NULL ? earlier : "", line, "\n");
}

/* The program may change its directory. */
static void set_stats(const char *path)
{
    char folder[PATH_MAX] = "";
    char absolute[2 * PATH_MAX];

    if (*path != '/' && getcwd(folder, sizeof folder) == NULL)
        quit(FAILED, "cannot find the current directory: %s", strerror(errno));
    snprintf(absolute, sizeof absolute, "%s%s%s", folder, *path != '/' ? "/" : "", path);
    set("stats", absolute);
}

static void parse_options(int argc, char **argv)
{
    settings_init(&settings);
    unsetenv(SETTINGS_VARIABLE);
    for (;;) {
        const char *word = argv[optind];
        int index = 0;

        switch (getopt_long(argc, argv, "+:hC:", options, &index)) {
        case -1:
            return;
        case 'h':
            fputs(usage, stdout);
            exit(0);
        case 'v':
            puts("coldwire-run " VERSION);
            exit(0);
        case 'n':
            set("copy", "nocache");
            break;
        case 's':
            set_stats(optarg);
            break;
        case ':':
            quit(BAD_USAGE, "%s needs a value", word);
        case '?':
            if (optopt != 0 && strncmp(word, "--", 2) == 0)
                quit(BAD_USAGE, "%.*s takes no value", (int)strcspn(word, "="), word);
            quit(BAD_USAGE, "unknown option %s; see --help", word);
        default:
            set(options[index].name, optarg);
        }
    }
}

/* The layer opens the port late, so say now what can be known now. */
static void check_port(void)
{
    struct cw_port_spec spec = {.size = sizeof spec};

    if (cw_port_parse(settings.port, &spec, NULL) < 0)
        quit(BAD_USAGE, "--port: %s", cw_last_error());
    if (spec.kind == CW_PORT_CARD && cw_ixgbe_check(settings.port, CW_IXGBE_CHECK_ALL, NULL) < 0)
        quit(FAILED, "%s", cw_last_error());
    host_warn_of_mistakes(&settings, spec.tap);
}

/* The layer is beside the launcher in a build folder, and in LAYER_FOLDER once installed. */
static void preload_layer(void)
{
    char folder[PATH_MAX];
    char path[2 * PATH_MAX];

    if (realpath("/proc/self/exe", folder) == NULL)
        quit(FAILED, "cannot read /proc/self/exe: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/" LAYER, folder);
    if (access(path, R_OK) != 0)
        snprintf(path, sizeof path, "%s/" LAYER_FOLDER "/" LAYER, folder);
    if (access(path, R_OK) != 0)
        quit(FAILED, "cannot read %s: %s", path, strerror(errno));
    if (strpbrk(path, " :") != NULL)
        quit(FAILED, "LD_PRELOAD cannot hold a path with a space or a colon: move %s", path);

    const char *others = getenv("LD_PRELOAD");
    set_variable("LD_PRELOAD", others != NULL ? others : "", others != NULL ? ":" : "", path);
}

int main(int argc, char **argv)
{
    char path[PATH_MAX];

    parse_options(argc, argv);
    if (settings.subnet_count == 0)
        quit(BAD_USAGE, "give our address, as in --ip 192.0.2.1/24; see --help");
    if (optind == argc)
        quit(BAD_USAGE, "name a program to run, after --");
    check_port();

    const char *name = argv[optind];
    int status = program_find(name, path);
    if (status < 0)
        quit(status == -ENOENT ? NOT_FOUND : CANNOT_RUN, "cannot run %s: %s", name,
             strerror(-status));
    const char *obstacle = program_obstacle(path);
    if (obstacle != NULL)
        quit(CANNOT_RUN, "%s %s, so a preloaded library cannot take over its sockets", name,
             obstacle);
    if (*settings.stats != '\0' && (status = stats_reset(settings.stats)) < 0)
        quit(FAILED, "cannot write %s: %s", settings.stats, strerror(-status));

    preload_layer();
    execvp(path, &argv[optind]);
    quit(CANNOT_RUN, "cannot run %s: %s", name, strerror(errno));
}
