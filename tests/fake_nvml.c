/* The part of NVIDIA's management library that torchscrub calls, for three cards. The second has fallen off the bus,
   and the third is split into two. A handle is a card's index plus 1, or 10 plus a part's slot. */
#include <stdio.h>
#include <stdlib.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, GPU_IS_LOST = 15, VERSION_MISMATCH = 18 };
#define SAY(...) return snprintf(text, size, __VA_ARGS__), OK

int nvmlInitWithFlags(unsigned flags) { return getenv("FAKE_MISMATCH") ? VERSION_MISMATCH : OK; }
int nvmlShutdown(void) { return OK; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { SAY("%s", getenv("FAKE_DRIVER") ?: "550.54.15"); }
int nvmlSystemGetCudaDriverVersion(int *version) { return *version = atoi(getenv("FAKE_CUDA") ?: "12040"), OK; }
int nvmlDeviceGetCudaComputeCapability(long card, int *major, int *minor) { return *major = card == 1 ? 7 : 9, *minor = card == 1 ? 5 : 0, OK; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = 3, OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *card) { return *card = index + 1, index == 1 ? GPU_IS_LOST : OK; }
int nvmlDeviceGetMinorNumber(long card, unsigned *minor) { return *minor = 8 - card, OK; }
int nvmlDeviceGetName(long card, char *text, unsigned size) { SAY(card == 1 ? "Tesla T4" : "NVIDIA H100"); }
int nvmlDeviceGetUUID(long card, char *text, unsigned size) { SAY("%s-%ld-abcd", card < 10 ? "GPU" : "MIG", card); }
int nvmlDeviceGetMigMode(long card, unsigned *now, unsigned *next) { return *now = 1, card == 3 ? OK : NOT_SUPPORTED; }
int nvmlDeviceGetMaxMigDeviceCount(long card, unsigned *count) { return *count = 7, OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(long card, unsigned slot, long *part) { return *part = 10 + slot, slot < 2 ? OK : NOT_FOUND; }
int nvmlDeviceGetGpuInstanceId(long part, unsigned *id) { return *id = part - 9, OK; }
int nvmlDeviceGetComputeInstanceId(long part, unsigned *id) { return *id = 0, OK; }
