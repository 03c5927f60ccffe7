#define ETH_ALEN 6

/* RoCE's headers name a field by its structure and its highest and lowest bit. */
#define FIELD_LOC(type, high, low) high, low
#define LOCATED(field) BETWEEN(field)
#define BETWEEN(high, low) (low), (high) - (low) + 1

/* One that they split into parts, from the first of them to the last. */
#define SPANNING(first, last) FROM_TO(first, last)
#define FROM_TO(first_high, first_low, last_high, last_low) BETWEEN(last_high, first_low)
#define HALVES(field) SPANNING(field##_L, field##_H)

/* A congestion parameter has an offset and a size in bytes. */
#define PARAMETER(name) 8 * HNS_ROCE_##name##_OFS, 8 * HNS_ROCE_##name##_SZ

#define AFTER(type, bytes) 8 * sizeof(struct type), 8 * (bytes)
#define IN_DATA(member) 8 * (AT(hns_roce_cmq_desc, member) - AT(hns_roce_cmq_desc, data)), 8 * SIZE(hns_roce_cmq_desc, member)
