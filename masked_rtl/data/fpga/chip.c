/* Runs a netlist cycle by cycle. It visits only what changes: a chip behind a UART is mostly idle.
 *
 * Nets are numbered: constants, inputs, flip-flops, then cells in the order of their evaluation.
 * A flip-flop is a buffer that is evaluated at the clock edge.
 */
#include <stdint.h>
#include <string.h>

typedef struct {
  int64_t first_flip_flop, first_cell, nets, input_count, output_count;
  const uint32_t *inputs, *outputs; /* the net of each pin; output 0 is the trigger */
  const uint32_t *starts;           /* where each net's entries in `readers` begin */
  const uint32_t *readers;          /* 8 * the reader's net + the number of its input */
  const uint64_t *truths;
  uint8_t *values, *points; /* a point holds the values of a cell's inputs, as bits */
  uint64_t *stale;          /* one bit for each net whose point has changed */
  uint32_t *latched;
} Chip;

static void flip(Chip *chip, uint32_t net) {
  chip->values[net] ^= 1;
  for (uint32_t k = chip->starts[net]; k < chip->starts[net + 1]; k++) {
    uint32_t reader = chip->readers[k] / 8;
    chip->points[reader] ^= 1 << chip->readers[k] % 8;
    chip->stale[reader / 64] |= 1ull << reader % 64;
  }
}

/* Returns the first net from `net` to `stop` that must change, or `stop`. */
static uint32_t next_change(Chip *chip, uint32_t net, uint32_t stop) {
  while (net < stop) {
    uint64_t ahead = chip->stale[net / 64] >> net % 64;
    if (!ahead) {
      net = (net | 63) + 1;
      continue;
    }
    net += __builtin_ctzll(ahead);
    if (net >= stop) break;
    chip->stale[net / 64] ^= 1ull << net % 64;
    if ((chip->truths[net] >> chip->points[net] & 1) != chip->values[net]) return net;
  }
  return stop;
}

static uint32_t settle(Chip *chip) {
  uint32_t toggles = 0, net = chip->first_cell;
  for (; (net = next_change(chip, net, chip->nets)) < chip->nets; toggles++) flip(chip, net);
  return toggles;
}

static uint32_t tick(Chip *chip) {
  uint32_t count = 0, net = chip->first_flip_flop;
  while ((net = next_change(chip, net, chip->first_cell)) < chip->first_cell)
    chip->latched[count++] = net;
  for (uint32_t k = 0; k < count; k++) flip(chip, chip->latched[k]);
  return count + settle(chip);
}

/* Applies each word to the input pins and clocks; notes the output pins and the nets that switched.
 * Copies the flip-flops of up to `room` cycles with the trigger high, and returns how many. */
int64_t play(Chip *chip, int64_t cycles, const uint32_t *driven, uint32_t *pins, uint32_t *toggles,
             int64_t room, uint8_t *states) {
  int64_t kept = 0, width = chip->first_cell - chip->first_flip_flop;
  for (int64_t cycle = 0; cycle < cycles; cycle++) {
    if (cycle == 0 || driven[cycle] != driven[cycle - 1]) {
      for (int k = 0; k < chip->input_count; k++)
        if (chip->values[chip->inputs[k]] != (driven[cycle] >> k & 1)) flip(chip, chip->inputs[k]);
      settle(chip);
    }
    toggles[cycle] = tick(chip);
    uint32_t word = 0;
    for (int k = 0; k < chip->output_count; k++) word |= chip->values[chip->outputs[k]] << k;
    pins[cycle] = word;
    if (word & 1 && kept < room)
      memcpy(states + width * kept++, chip->values + chip->first_flip_flop, width);
  }
  return kept;
}
