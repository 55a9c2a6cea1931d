/* The standard's functions on published names, which the launcher keeps for its job. Errors are explained.
 * Call with the global lock held. */
#pragma once

int name_service_publish(const char *service, const char *port);
int name_service_unpublish(const char *service);
int name_service_lookup(const char *service, char *port);
