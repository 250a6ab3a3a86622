# CW305: an Artix-7 in the FTG256 package. The DIP switches and the PLL are not used.

# The 20-pin connector: HS2 from the scope, TIO4 to it.
set_property PACKAGE_PIN N14 [get_ports clk]
set_property PACKAGE_PIN T14 [get_ports trigger]

# The USB controller.
set_property PACKAGE_PIN F5 [get_ports usb_clk]
set_property PACKAGE_PIN A4 [get_ports usb_rdn]
set_property PACKAGE_PIN C2 [get_ports usb_wrn]
set_property PACKAGE_PIN A3 [get_ports usb_cen]
set_property PACKAGE_PIN A5 [get_ports usb_trigger]
set_property PACKAGE_PIN F4 [get_ports {usb_addr[0]}]
set_property PACKAGE_PIN G5 [get_ports {usb_addr[1]}]
set_property PACKAGE_PIN J1 [get_ports {usb_addr[2]}]
set_property PACKAGE_PIN H1 [get_ports {usb_addr[3]}]
set_property PACKAGE_PIN H2 [get_ports {usb_addr[4]}]
set_property PACKAGE_PIN A7 [get_ports {usb_data[0]}]
set_property PACKAGE_PIN B6 [get_ports {usb_data[1]}]
set_property PACKAGE_PIN D3 [get_ports {usb_data[2]}]
set_property PACKAGE_PIN E3 [get_ports {usb_data[3]}]
set_property PACKAGE_PIN F3 [get_ports {usb_data[4]}]
set_property PACKAGE_PIN B5 [get_ports {usb_data[5]}]
set_property PACKAGE_PIN K1 [get_ports {usb_data[6]}]
set_property PACKAGE_PIN K2 [get_ports {usb_data[7]}]

set_property IOSTANDARD LVCMOS33 [get_ports *]
set_property CFGBVS VCCO [current_design]
set_property CONFIG_VOLTAGE 3.3 [current_design]

# 96 MHz and 7.37 MHz, each with a margin.
create_clock -name usb_clk -period 10.000 [get_ports usb_clk]
create_clock -name clk -period 100.000 [get_ports clk]
set_clock_groups -asynchronous -group [get_clocks usb_clk] -group [get_clocks clk]
set_input_delay -clock usb_clk 2.000 [get_ports {usb_addr[*] usb_data[*] usb_rdn usb_wrn usb_cen}]
set_false_path -from [get_ports usb_trigger]
# Read data has two cycles to arrive.
set_false_path -to [get_ports {usb_data[*] trigger}]
