// A domain-oriented AND with two shares.
module dom_and (
  (* SILVER = "clock" *)   input        clk,
  (* SILVER = "0_[1:0]" *) input  [1:0] a,
  (* SILVER = "1_[1:0]" *) input  [1:0] b,
  (* SILVER = "refresh" *) input        r,
  (* SILVER = "0_[1:0]" *) output [1:0] c
);
  reg [1:0] inner_q, cross_q;
  always @(posedge clk) begin
    inner_q <= a & b;
    cross_q <= (a & {b[0], b[1]}) ^ {r, r};
  end
  assign c = inner_q ^ cross_q;
endmodule
