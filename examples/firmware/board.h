/* Start-up and output for QEMU's mps3-an547, a Cortex-M55 board. */
#pragma once

void print(const char* text);
void print_number(unsigned number);
void stop(int status);
