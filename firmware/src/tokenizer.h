#ifndef PIQ_TOKENIZER_H
#define PIQ_TOKENIZER_H

#include "piq.h"

/* Checks tables, aligned to 4, so that piq_encode and piq_decode can trust them. */
piq_status piq_check_tokenizer(const uint8_t *tables, size_t bytes, uint32_t vocabulary);

#endif
