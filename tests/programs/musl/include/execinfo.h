/* For the hosts that were written for glibc. like_glibc.c has the function. */
int backtrace(void **frames, int capacity);
