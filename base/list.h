/* An intrusive list, from which an item is removed without its head. musl has no sys/queue.h. */
#ifndef RP_BASE_LIST_H
#define RP_BASE_LIST_H

/* An item has one for each list that it may be in. A list itself is a pointer to its first item. */
#define RP_LIST_LINK(type)                                                                         \
    struct {                                                                                       \
        type *next, **from;                                                                        \
    }

#define RP_LIST_PUSH(list, item, link)                                                             \
    do {                                                                                           \
        if (((item)->link.next = *(list)))                                                         \
            (item)->link.next->link.from = &(item)->link.next;                                     \
        *((item)->link.from = (list)) = (item);                                                    \
    } while (0)

#define RP_LIST_REMOVE(item, link)                                                                 \
    do {                                                                                           \
        if ((*(item)->link.from = (item)->link.next))                                              \
            (item)->link.next->link.from = (item)->link.from;                                      \
    } while (0)

#endif
