// One register takes share 0 or share 1. No glitch joins them, but one overwrites the other.
module overwrite (
  (* SILVER = "clock" *)   input clk,
  (* SILVER = "0_0" *)     input x0,
  (* SILVER = "0_1" *)     input x1,
  (* SILVER = "control" *) input turn
);
  reg first_q, second_q, bus_q;
  always @(posedge clk) begin
    first_q  <= x0 & ~turn;
    second_q <= x1 & turn;
    bus_q    <= first_q | second_q;
  end
endmodule
