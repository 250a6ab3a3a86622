// Secure if m is fresh randomness, and not if the attacker knows it.
module one_mask (
  (* SILVER = "clock" *)   input clk,
  (* SILVER = "0_0" *)     input x0,
  (* SILVER = "0_1" *)     input x1,
  input m
);
  reg masked_q, other_q;
  always @(posedge clk) begin
    masked_q <= x0 ^ m;
    other_q  <= x1;
  end
  wire joined = masked_q ^ other_q;
endmodule
