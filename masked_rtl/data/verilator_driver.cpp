// Each cycle: apply one record of stimulus.bin, write the settled outputs, then clock.
#include <cstdio>

#include "Vsharesmith_bench.h"

// Older Verilator runtimes link against this.
double sc_time_stamp() { return 0; }

int main() {
  FILE *stimulus = std::fopen("stimulus.bin", "rb");
  FILE *response = std::fopen("response.bin", "wb");
  if (!stimulus || !response) return 1;
  Vsharesmith_bench bench;
  while (std::fread(&bench.stimulus[0], sizeof bench.stimulus, 1, stimulus) == 1) {
    bench.clk = 0;
    bench.eval();
    std::fwrite(&bench.response[0], sizeof bench.response, 1, response);
    bench.clk = 1;
    bench.eval();
  }
  bench.final();
  return std::fclose(response) != 0;
}
