# Builds sharesmith.bit for the CW305, beside this script:
#
#   vivado -mode batch -source build.tcl                  for the XC7A100T
#   vivado -mode batch -source build.tcl -tclargs 35t     for the XC7A35T

cd [file dirname [file normalize [info script]]]
source settings.tcl
set size [expr {$argc > 0 ? [string tolower [lindex $argv 0]] : "100t"}]
if {$size ni {35t 100t}} {
  error "The CW305 has a 35t or a 100t, not a $size."
}

read_verilog {*}$design_flags $design_files
read_verilog {sbox.v harness.v cw305.v cw305_pads.v}
read_xdc cw305.xdc

# Each of these stops a way in which shares could meet: across modules, in a LUT with two outputs,
# in a shared operator, or in a shift-register LUT. Retiming is off by default.
synth_design -top sharesmith_cw305_pads -part xc7a${size}ftg256-2 -include_dirs [list [pwd]] \
  -flatten_hierarchy none -no_lc -resource_sharing off -keep_equivalent_registers \
  -shreg_min_size 1000 -max_bram 0 -max_dsp 0

# No later step may rework the S-box. phys_opt_design, which moves logic, is left out.
set_property DONT_TOUCH true [get_cells -hierarchical -filter {NAME =~ board/harness/sbox/*}]
opt_design
place_design
route_design

report_utilization -hierarchical -file utilization.txt
report_timing_summary -file timing.txt
write_verilog -force routed.v
if {[get_property SLACK [get_timing_paths -setup -max_paths 1]] < 0} {
  error "The design misses its clock: see timing.txt."
}

set_property BITSTREAM.CONFIG.USERID 0x$build_id [current_design]
set_property BITSTREAM.GENERAL.COMPRESS TRUE [current_design]
write_bitstream -force sharesmith.bit
