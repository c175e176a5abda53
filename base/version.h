/* The Makefile reads the release's number from here, and the code reports it. */
#ifndef RP_BASE_VERSION_H
#define RP_BASE_VERSION_H

#define RP_VERSION "0.2.0"

#endif
