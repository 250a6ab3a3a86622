// Secure if m is fresh randomness, and not if the attacker knows it.
module one_mask (input clk, x0, x1, m);
  reg masked_q, other_q;
  always @(posedge clk) begin
    masked_q <= x0 ^ m;
    other_q  <= x1;
  end
  wire joined = masked_q ^ other_q;
endmodule
