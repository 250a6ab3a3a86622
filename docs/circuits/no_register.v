// The domain-oriented AND without its registers: each value is masked, but glitches are not.
module no_register (
  (* SILVER = "0_[1:0]" *) input  [1:0] a,
  (* SILVER = "1_[1:0]" *) input  [1:0] b,
  (* SILVER = "refresh" *) input        r,
  (* SILVER = "0_[1:0]" *) output [1:0] c
);
  wire [1:0] masked = (a & {b[0], b[1]}) ^ {r, r};
  assign c = (a & b) ^ masked;
endmodule
