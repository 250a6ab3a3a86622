// Clocks a test bench until it finishes.
#include "Vsharesmith_bench.h"

// Older Verilator runtimes link against this.
double sc_time_stamp() { return 0; }

int main(int argc, char **argv) {
  Verilated::commandArgs(argc, argv);
  Vsharesmith_bench bench;
  for (bench.clk = 0; !Verilated::gotFinish(); bench.clk = !bench.clk) bench.eval();
  bench.final();
  return 0;
}
