mu ~ std_normal();
