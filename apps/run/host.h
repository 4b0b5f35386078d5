/* SPDX-License-Identifier: BSD-3-Clause */
/* Mistakes in the host's network set-up that nothing else would show. */
#pragma once

#include "settings.h"

/* Warns if Linux has one of our addresses, or if `tap` is down. `tap` may be empty. */
void host_warn_of_mistakes(const struct settings *settings, const char *tap);
