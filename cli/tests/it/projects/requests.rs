//! What the stacks of one cluster read together.

use super::*;

#[test]
fn many_stacks_share_a_list_of_each_kind_and_list_alone_if_that_is_refused() {
    let (platform, stacks) = (Platform::new(), ["a", "b", "c", "d", "e"]);
    // Too many to be read by name.
    let declare = |stack: &str| Vec::from_iter((0..9).map(|at| config_map(&format!("{stack}-{at}"), "{k: v}")));
    for stack in stacks {
        platform.source(stack, "", &Vec::from_iter(declare(stack).iter().map(String::as_str)));
    }
    let entries = stacks.map(|stack| format!("$NAME-{stack}: {{source: ./{stack}}}")).join(", ");
    platform.project(&format!("clusters: {{one: {{context: first}}}}\nstacks: {{{entries}}}"));
    platform.keelson("apply --yes --create-namespace").success();
    let mut expected = Vec::new();
    for stack in stacks {
        expected.push(platform.expand(&format!("one/$NAME-{stack} create ConfigMap/{stack}-0")));
        expected.push(platform.expand(&format!("one/$NAME-{stack} update ConfigMap/{stack}-1")));
    }
    platform.kubectl(&format!("delete configmap -n $NAME {}", stacks.map(|it| format!("{it}-0")).join(" ")));
    let edited = stacks.map(|it| format!("{it}-1")).join(" ");
    platform.kubectl(&format!(r#"patch configmap -n $NAME {edited} -p '{{"data": {{"k": "edited"}}}}'"#));

    let is_shared = |request: &Request| request.path == "/api/v1/configmaps";
    let own = platform.expand("/api/v1/namespaces/$NAME/configmaps");
    for (answer, lists_alone) in [(Fault::Pass, 0), (Fault::Forbidden, stacks.len())] {
        let is_of_stacks = |request: &Request| request.query.contains("keelson%2Fstack");
        let choose =
            move |request: &Request| if is_shared(request) && is_of_stacks(request) { answer } else { Fault::Pass };
        let proxy = Proxy::new(&platform, choose);
        platform.route([Some(&proxy), None]);
        assert_eq!(changes(&platform.keelson("plan -o json").success().json()), expected);
        // Only the stack that has made the Namespace reads it.
        assert_eq!(proxy.count(|it| it.path == platform.expand("/api/v1/namespaces/$NAME")), 1);
        let lists = |is_there: &dyn Fn(&Request) -> bool| proxy.count(|it| is_there(it) && is_of_stacks(it));
        assert_eq!((lists(&is_shared), lists(&|it| it.path == own)), (1, lists_alone), "{:#?}", proxy.requests());
    }
}
