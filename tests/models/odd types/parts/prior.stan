for (a in 1 : 2) for (i in 1 : 2) for (j in 1 : 3) M[a, i, j] ~ normal(100 * a + 10 * i + j, 0.5);
Omega ~ lkj_corr(1);
pair.1 ~ normal(3, 1);
pair.2 ~ normal([-3, 6], 1);
get_real(z) ~ normal(5, 1);
get_imag(z) ~ normal(-5, 1);
big ~ normal(1e6, 0.01);
single ~ normal(one, 1);
