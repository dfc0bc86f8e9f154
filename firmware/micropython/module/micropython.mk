# For ports that build with make: USER_C_MODULES names this folder's parent.
PIQ_RUNTIME := $(abspath $(USERMOD_DIR)/../..)

SRC_USERMOD_C += $(USERMOD_DIR)/module.c
SRC_USERMOD_LIB_C += $(wildcard $(PIQ_RUNTIME)/src/*.c $(PIQ_RUNTIME)/src/*/*.c)
CFLAGS_USERMOD += -I$(PIQ_RUNTIME)/include

# A fused multiply-add would change the logits.
$(BUILD)/$(PIQ_RUNTIME)/src/%.o: CFLAGS += -std=c11 -O2 -ffp-contract=off -fno-math-errno
