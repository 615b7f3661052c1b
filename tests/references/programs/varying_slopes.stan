// Every coefficient varies over each of G crossed factors. The outcome is normal, or binomial.
data {
  int N, K, G, J, is_normal;
  matrix[N, K] X;
  vector[N] y;
  array[N] int count, trials;
  array[G] int levels;
  array[G, N] int level;
  vector[K] a, b;
  real lkj;
}
parameters {
  vector[K] beta;
  vector<lower=0>[is_normal] sigma;
  array[G] vector<lower=0>[K] spread;
  array[G] cholesky_factor_corr[K] L;
  matrix[J, K] z;
}
model {
  vector[N] eta = X * beta;
  for (g in 1:G) {
    int last = sum(levels[1:g]);
    matrix[levels[g], K] effects = z[(last - levels[g] + 1):last] * diag_pre_multiply(spread[g], L[g])';
    eta += rows_dot_product(X, effects[level[g]]);
    spread[g] ~ exponential(1);
    L[g] ~ lkj_corr_cholesky(lkj);
  }
  beta ~ normal(a, b);
  sigma ~ exponential(1);
  to_vector(z) ~ std_normal();
  if (is_normal) y ~ normal(eta, sigma[1]);
  else count ~ binomial_logit(trials, eta);
}
generated quantities {
  array[G] matrix[K, K] rho;
  for (g in 1:G) rho[g] = multiply_lower_tri_self_transpose(L[g]);
}
