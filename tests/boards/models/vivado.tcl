# Stands in for the Vivado commands that the block designs use. Any other command is an error, and
# so is a cell used before it is made. It prints each connection.
set cells {}
proc known {path} {
    if {[lindex [split [string trimleft $path /] /] 0] ni $::cells} { error "no cell for $path" }
    return $path
}
foreach name {get_bd_cells get_bd_pins get_bd_intf_pins} { proc $name {path} { known $path } }
proc create_bd_cell {_ type option what name} {
    if {$name in $::cells} { error "$name is made twice" }
    if {$option ne [dict get {ip -vlnv module -reference} $type]} { error "$option with $type" }
    lappend ::cells $name
    puts "cell $name $what"
    return $name
}
proc set_property {args} {
    if {[llength $args] != 3} { error "set_property $args" }
    if {[lindex $args 0] eq "-dict"} {
        dict for {key value} [lindex $args 1] { puts "property [lindex $args 2]/$key $value" }
    }
}
proc apply_bd_automation {_ rule _ settings object} { dict size $settings }
proc connect_bd_net {source sink} { puts "net $source $sink" }
proc connect_bd_intf_net {master slave} { puts "bus $master $slave" }
proc add_files {_ files} {
    foreach file $files { if {![file exists $file]} { error "no file $file" } }
}
proc get_board_parts {args} { return board }
proc launch_runs {args} { puts "built - -" }
foreach name {
    create_project current_project current_fileset update_compile_order create_bd_design
    assign_bd_address validate_bd_design save_bd_design make_wrapper get_files get_bd_ports
    wait_on_run write_hw_platform
} { proc $name {args} {} }

source block_design.tcl
