use proc_macro::TokenStream;

#[proc_macro]
pub fn is_loud(_: TokenStream) -> TokenStream {
    cfg!(feature = "loud").to_string().parse().unwrap()
}
