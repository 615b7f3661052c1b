// m14.7, with one row for each pair.
data {
  array[300] int A, B, gifts_AB, gifts_BA;
}
parameters {
  real a;
  vector<lower=0>[2] sd_roles;
  real<lower=0> sd_ties;
  cholesky_factor_corr[2] L_roles, L_ties;
  matrix[25, 2] z_roles;
  matrix[300, 2] z_ties;
}
model {
  matrix[25, 2] roles = z_roles * diag_pre_multiply(sd_roles, L_roles)';
  matrix[300, 2] ties = z_ties * (sd_ties * L_ties');
  a ~ std_normal();
  sd_roles ~ exponential(1);
  sd_ties ~ exponential(1);
  L_roles ~ lkj_corr_cholesky(4);
  L_ties ~ lkj_corr_cholesky(8);
  to_vector(z_roles) ~ std_normal();
  to_vector(z_ties) ~ std_normal();
  gifts_AB ~ poisson_log(a + roles[A, 1] + roles[B, 2] + ties[:, 1]);
  gifts_BA ~ poisson_log(a + roles[B, 1] + roles[A, 2] + ties[:, 2]);
}
generated quantities {
  real rho_roles = L_roles[2, 1], rho_ties = L_ties[2, 1];
}
